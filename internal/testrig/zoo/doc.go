// Package zoo runs small programs that leak, or only seem to, under the guard. It
// is test support: the programs are in package cases, and package zootest judges
// what the guard says about them.
//
//	go run ./internal/testrig/zoo/cmd/zoo -list
//	go run ./internal/testrig/zoo/cmd/zoo -until fds,goroutines probe
//
// The command prints one JSON [Line] for each event and each minute, and the final
// status. The guard's log goes to standard error.
//
// A case is written in story time, at the pace of a real controller. The flag
// -speedup divides its times and is passed on as Options.Speedup; the guard is
// hurried in no other way.
//
// In a case's source the comment "//zoo:guilty" ends a line that the guard should
// name, and "//zoo:innocent" precedes a function that it must not.
package zoo
