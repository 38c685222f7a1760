// Logprobs scores a batch of token sequences under a language model's logits,
// as a loss or an evaluation does: the logits at one position predict the label
// at the next, and labels of -100 mark prompts and padding.
//
// Usage:
//
//	go run ./examples/logprobs
package main

import (
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"slices"

	"github.com/sheaf/sheaf/cpu"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

const ignored = -100

// chosenLogits returns the logit of each label but a sequence's first, and 0 for
// an ignored one. It copies nothing else: the slices are views.
func chosenLogits(logits []float32, labels []int64, length, vocabulary int) ([]float32, error) {
	batch := len(labels) / length
	x, err := tensor.FromSlice(logits, batch, length, vocabulary)
	if err != nil {
		return nil, err
	}
	if x, err = x.Slice(1, 0, length-1); err != nil {
		return nil, err
	}
	index, err := tensor.FromSlice(labels, batch, length, 1)
	if err != nil {
		return nil, err
	}
	if index, err = index.Slice(1, 1, length); err != nil {
		return nil, err
	}
	s := cpu.Stream()
	chosen, err := ops.TakeAlongAxis(s, x, index, -1, ops.Skip(ignored))
	if err != nil {
		return nil, err
	}
	defer chosen.Free()
	return tensor.Values[float32](s, chosen)
}

// logProbabilities returns those of each sequence's labels that are not ignored.
// The logits are [batch, length, vocabulary], and the labels [batch, length].
func logProbabilities(logits []float32, labels []int64, length, vocabulary int) ([][]float64, error) {
	chosen, err := chosenLogits(logits, labels, length, vocabulary)
	if err != nil {
		return nil, err
	}
	sequences := make([][]float64, len(labels)/length)
	for i, logit := range chosen {
		b := i / (length - 1)
		position := b*length + i%(length-1)
		if labels[position+1] != ignored {
			sequences[b] = append(sequences[b], float64(logit)-logSumExp(logits[position*vocabulary:][:vocabulary]))
		}
	}
	return sequences, nil
}

func logSumExp(logits []float32) float64 {
	largest, sum := float64(slices.Max(logits)), 0.0
	for _, logit := range logits {
		sum += math.Exp(float64(logit) - largest)
	}
	return largest + math.Log(sum)
}

func run(w io.Writer) error {
	const length, vocabulary = 5, 8
	labels := []int64{
		ignored, ignored, 2, 3, 4, // a prompt of two tokens
		0, 1, 7, ignored, ignored, // two tokens of padding
	}
	// A stand-in for a model, which expects token n at position n.
	logits := make([]float32, len(labels)*vocabulary)
	for position := range labels {
		logits[position*vocabulary+position%length+1] = 4
	}
	sequences, err := logProbabilities(logits, labels, length, vocabulary)
	if err != nil {
		return err
	}
	for b, sequence := range sequences {
		fmt.Fprintf(w, "sequence %d: %.3f\n", b, sequence)
	}
	return nil
}

func main() {
	log.SetFlags(0)
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}
