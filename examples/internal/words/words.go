// Package words is what the examples that learn word vectors share: the text, the
// flags and the report.
package words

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

// A Learner returns a row of values for each word of the text, all of one width.
// It may report its progress to w.
type Learner func(w io.Writer, s device.Stream, text *Corpus) ([]float32, error)

// Main is the whole of the command with the given name.
func Main(name string, learn Learner) {
	deviceName := flag.String("device", "cpu", "the `device` to learn on, such as cpu:generic, cuda or npu")
	path := flag.String("text", "", "a plain text `file` (default: Newton's Opticks)")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: %s [-device D] [-text FILE] [WORD...]\n", name)
		flag.PrintDefaults()
	}
	flag.Parse()
	for _, word := range flag.Args() {
		if strings.HasPrefix(word, "-") {
			fmt.Fprintf(os.Stderr, "%s: the flag %s must come before the words\n", name, word)
			os.Exit(2)
		}
	}
	if err := Run(os.Stdout, learn, *deviceName, *path, flag.Args()); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}

// Run learns from the text at path, or from Opticks if that is empty. It prints the
// neighbours of words, and then a hash of all the vectors.
func Run(w io.Writer, learn Learner, deviceName, path string, words []string) error {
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
	vectors, err := learn(w, s, text)
	if err != nil {
		return err
	}
	elapsed := time.Since(start)

	for _, id := range queries {
		fmt.Fprintf(w, "%s: %s\n", text.Words[id], strings.Join(text.nearest(vectors, id), " "))
	}
	hash := sha256.New()
	if err := binary.Write(hash, binary.LittleEndian, vectors); err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "device: %s\ntime: %v for %d tokens of %d words\nsha256: %x\n",
		dev.Info().Name, elapsed.Round(100*time.Microsecond), len(text.Tokens), len(text.Words), hash.Sum(nil))
	return err
}
