// Package report holds the tests that open the report page in a real Chromium and,
// with LEAKGUARD_E2E_FULL set, in Firefox. They need the build tag e2e. With LEAKGUARD_SCREENSHOTS
// set to a directory, they save there how each page looks.
package report
