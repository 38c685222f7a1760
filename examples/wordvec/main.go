// Wordvec learns word vectors from a text by random indexing, and prints the
// words nearest to some others.
//
// Usage:
//
//	go run ./examples/wordvec [-device D] [-text FILE] [WORD...]
//
// The default text is Newton's Opticks, which ships with Go. The last line is a
// hash of the learned vectors. It is the same on every CPU and GPU, and with any
// number of workers, which GOMAXPROCS sets.
package main

import "github.com/sheaf/sheaf/examples/internal/words"

func main() { words.Main("wordvec", learn) }
