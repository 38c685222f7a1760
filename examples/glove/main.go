// Glove trains GloVe vectors on a text, and prints the loss as it falls and then
// the words nearest to some others.
//
// Usage:
//
//	go run ./examples/glove [-device D] [-text FILE] [WORD...]
//
// The default text is Newton's Opticks, which ships with Go. The last line is a
// hash of the trained vectors. It is the same on every CPU and GPU, and with any
// number of workers, which GOMAXPROCS sets.
package main

import "github.com/sheaf/sheaf/examples/internal/words"

func main() { words.Main("glove", learn) }
