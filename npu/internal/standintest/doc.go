// Package standintest builds the stand-in for the ACL libraries and lets tests
// control it. The stand-in has one state in a process, so its tests are not parallel.
package standintest
