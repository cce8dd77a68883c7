// Package evidence tests the evidence store on a real kernel that is out of
// descriptors or disk, in a QEMU guest. Run it with "make e2e".
package evidence
