// Package report holds the tests that open the report page in a real Chromium.
// They need the build tag e2e.
package report
