package main

import (
	"io"
	"math"
	"math/rand/v2"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/examples/internal/words"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

const (
	width  = 256  // values in a vector
	window = 3    // tokens on each side that count as context
	batch  = 4096 // tokens gathered at once: 4 MiB of rows, however long the text
)

// learn returns a row of width values for each word: the sum of the random
// vectors of the words around it, less what any word so common would collect.
func learn(_ io.Writer, s device.Stream, text *words.Corpus) ([]float32, error) {
	ids, err := tensor.Vector(text.Tokens).To(s)
	if err != nil {
		return nil, err
	}
	defer ids.Free()
	signatures, err := randomVectors(s, text.Counts)
	if err != nil {
		return nil, err
	}
	defer signatures.Free()
	sums, err := tensor.Zeros(s, tensor.Float32, len(text.Words), width)
	if err != nil {
		return nil, err
	}
	defer sums.Free()

	for offset := -window; offset <= window; offset++ {
		if offset == 0 {
			continue
		}
		if err := addContext(s, sums, signatures, ids, offset); err != nil {
			return nil, err
		}
	}
	if err := takeOffShares(s, sums, text); err != nil {
		return nil, err
	}
	return tensor.Values[float32](s, sums)
}

// randomVectors gives each word values of ±1/√count, so that common words weigh less.
func randomVectors(s device.Stream, counts []int) (*tensor.Tensor, error) {
	random := rand.NewPCG(1, 1)
	values := make([]float32, 0, len(counts)*width)
	for _, count := range counts {
		size := float32(1 / math.Sqrt(float64(count)))
		signed := [2]float32{size, -size}
		for range width {
			values = append(values, signed[random.Uint64()&1])
		}
	}
	t, err := tensor.FromSlice(values, len(counts), width)
	if err != nil {
		return nil, err
	}
	return t.To(s)
}

// addContext adds to each token's sum the signature of the token offset places before it.
func addContext(s device.Stream, sums, signatures, ids *tensor.Tensor, offset int) error {
	rolled, err := ops.Roll(s, ids, []int{offset}, nil)
	if err != nil {
		return err
	}
	defer rolled.Free()
	for start, n := 0, ids.Shape()[0]; start < n; start += batch {
		from, err := rolled.Slice(0, start, min(start+batch, n))
		if err != nil {
			return err
		}
		to, err := ids.Slice(0, start, min(start+batch, n))
		if err != nil {
			return err
		}
		rows, err := ops.Gather(s, signatures, from, 0)
		if err != nil {
			return err
		}
		_, err = ops.Scatter(s, sums, to, rows, 0, ops.Add, ops.Into(sums))
		rows.Free()
		if err != nil {
			return err
		}
	}
	return nil
}

// takeOffShares subtracts from each word's sum its share of all the sums.
func takeOffShares(s device.Stream, sums *tensor.Tensor, text *words.Corpus) error {
	total, err := ops.SumTo(s, sums, []int{width})
	if err != nil {
		return err
	}
	defer total.Free()
	everyID, negatedShares := make([]int32, len(text.Words)), make([]float32, len(text.Words))
	for id, count := range text.Counts {
		everyID[id], negatedShares[id] = int32(id), -float32(count)/float32(len(text.Tokens))
	}
	index, err := tensor.Vector(everyID).To(s)
	if err != nil {
		return err
	}
	defer index.Free()
	weights, err := tensor.Vector(negatedShares).To(s)
	if err != nil {
		return err
	}
	defer weights.Free()
	_, err = ops.Scatter(s, sums, index, total, 0, ops.Add, ops.Weights(weights), ops.Into(sums))
	return err
}
