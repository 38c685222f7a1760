// Package race tells the race detector what assembly reads and writes, which it
// cannot see for itself. Without the detector the calls cost nothing.
package race
