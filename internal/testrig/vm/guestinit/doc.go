// Guestinit is process 1 of the guest that package vm boots. It plays the
// kubelet and the container runtime: it makes the cgroups, runs the program in
// them, and reports on a serial port. It refuses to run anywhere else.
package main
