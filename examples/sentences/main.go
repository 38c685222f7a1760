// Sentences serves sentence embeddings to many goroutines from one mapped
// table, quantised or not: each is the mean of its tokens' rows, in float32.
//
// Usage:
//
//	go run ./examples/sentences [FILE [NAME]]
//
// FILE is a .npy, .npz, safetensors or GGUF file, and NAME the table in it, such as
// token_embd.weight. Without a file the program makes a small table.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"sync"

	"github.com/x448/float16"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
	"github.com/sheaf/sheaf/tensorfile"
)

// A table is a matrix of a file, with the format of its rows.
type table struct {
	rows   *tensor.Tensor
	format tensor.Format
}

// findTable returns the table with the given name, or the only one if that is empty.
// It is mapped: only the rows that are asked for are ever read, and decoded.
func findTable(file *tensorfile.File, name string) (t table, err error) {
	for _, entry := range file.Entries() {
		if entry.Name == name || name == "" {
			t.format = entry.Format
		}
	}
	t.rows, err = file.Tensor(name)
	return t, err
}

// embed returns one row for each sentence of token ids. Any number of goroutines
// may call it at once: they share the table and the stream, and take no lock.
func (t table) embed(sentences [][]int32) ([]float32, error) {
	tokens, offsets := []int32{}, []int32{0}
	for _, sentence := range sentences {
		tokens = append(tokens, sentence...)
		offsets = append(offsets, int32(len(tokens)))
	}
	s := cpu.Stream()
	means, err := ops.EmbeddingBag(s, t.rows, tensor.Vector(tokens), tensor.Vector(offsets), ops.BagMean,
		ops.Decode(t.format), ops.As(tensor.Float32))
	if err != nil {
		return nil, err // a token beyond the table fails this request alone
	}
	defer means.Free()
	return tensor.Values[float32](s, means)
}

// serve answers some requests, each on its own goroutine.
func serve(w io.Writer, path, name string) error {
	file, err := tensorfile.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	table, err := findTable(file, name)
	if err != nil {
		return err
	}

	const requests, shown = 8, 4
	answers, errs := make([]string, requests), make([]error, requests)
	var group sync.WaitGroup
	for i := range int32(requests) {
		group.Go(func() {
			sentence := []int32{i, 2 * i, 3*i + 3}
			var vector []float32
			vector, errs[i] = table.embed([][]int32{sentence})
			answers[i] = fmt.Sprintln(sentence, "->", vector[:min(len(vector), shown)])
		})
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, answer := range answers {
		fmt.Fprint(w, answer)
	}
	return nil
}

// makeTable saves a table whose row r holds r, r + 0.25, r + 0.5 and r + 0.75.
func makeTable(path string) error {
	const rows, width = 100, 4
	values := make([]float16.Float16, rows*width)
	for i := range values {
		values[i] = float16.Fromfloat32(float32(i) / width)
	}
	table, err := tensor.FromSlice(values, rows, width)
	if err != nil {
		return err
	}
	return tensorfile.Save(cpu.Stream(), path, table)
}

const usage = "usage: sentences [FILE [NAME]]"

func run(w io.Writer, args []string) error {
	switch len(args) {
	case 0:
		dir, err := os.MkdirTemp("", "sentences")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		path := filepath.Join(dir, "table.safetensors")
		if err := makeTable(path); err != nil {
			return err
		}
		return serve(w, path, "")
	case 1:
		return serve(w, args[0], "")
	case 2:
		return serve(w, args[0], args[1])
	}
	return errors.New(usage)
}

func main() {
	log.SetFlags(0)
	flag.Usage = func() { log.Print(usage) }
	flag.Parse()
	if err := run(os.Stdout, flag.Args()); err != nil {
		log.Fatal(err)
	}
}
