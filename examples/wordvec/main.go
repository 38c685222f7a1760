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

import (
	"crypto/sha256"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	_ "github.com/sheaf/sheaf/cpu"
	_ "github.com/sheaf/sheaf/cuda"
	"github.com/sheaf/sheaf/device"
	_ "github.com/sheaf/sheaf/npu"
)

func main() {
	deviceName := flag.String("device", "cpu", "the `device` to learn on, such as cpu:generic, cuda or npu")
	path := flag.String("text", "", "a plain text `file` (default: Newton's Opticks)")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: wordvec [-device D] [-text FILE] [WORD...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	for _, word := range flag.Args() {
		if strings.HasPrefix(word, "-") {
			fmt.Fprintf(os.Stderr, "wordvec: the flag %s must come before the words\n", word)
			os.Exit(2)
		}
	}
	if err := run(os.Stdout, *deviceName, *path, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "wordvec:", err)
		os.Exit(1)
	}
}

func run(w io.Writer, deviceName, path string, words []string) error {
	text, err := readCorpus(path)
	if err != nil {
		return err
	}
	queries, err := text.queries(words)
	if err != nil {
		return err
	}
	dev, err := device.Open(deviceName)
	if err != nil {
		return err
	}
	defer dev.Close()
	s, err := dev.Stream()
	if err != nil {
		return err
	}

	start := time.Now()
	vectors, err := learn(s, text)
	if err != nil {
		return err
	}
	elapsed := time.Since(start)

	for _, id := range queries {
		fmt.Fprintf(w, "%s: %s\n", text.words[id], strings.Join(nearest(text, vectors, id), " "))
	}
	hash := sha256.New()
	if err := binary.Write(hash, binary.LittleEndian, vectors); err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "device: %s\ntime: %v for %d tokens of %d words\nsha256: %x\n",
		dev.Info().Name, elapsed.Round(100*time.Microsecond), len(text.tokens), len(text.words), hash.Sum(nil))
	return err
}
