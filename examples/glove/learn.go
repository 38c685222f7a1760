package main

import (
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/examples/internal/words"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

const (
	width       = 48 // values in a vector
	steps       = 60 // each over all the pairs
	reportEvery = 10
	rate        = 0.1
	epsilon     = 1e-10
)

// learn gives each word two vectors, one for itself and one as a context, so that
// the dot product for a pair nears log(1+count). It returns their sums.
func learn(w io.Writer, s device.Stream, text *words.Corpus) ([]float32, error) {
	j := &job{s: s}
	defer j.free()
	m := newModel(j, countPairs(j, text), len(text.Words))
	for step := 1; step <= steps && j.err == nil; step++ {
		m.step()
		if step == 1 || step%reportEvery == 0 {
			if loss := m.loss(); j.err == nil {
				fmt.Fprintf(w, "step %d: loss %.5f\n", step, loss)
			}
		}
	}
	sums := j.keep(ops.Scatter(s, m.word.vectors, m.everyWord, m.context.vectors, 0, ops.Add))
	return download[float32](j, sums), j.err
}

// A model is all that training needs, on the device.
type model struct {
	*job
	pairs
	word, context table

	// With an index of 0, 1, 2 and so on, a scatter is arithmetic element by element.
	everyWord, everyPair *tensor.Tensor

	// A step's intermediate results, which are allocated once.
	dots, errors, slopes *tensor.Tensor // for each pair
	wordGrad             *tensor.Tensor
}

// A table has a row for each word, and Adagrad's state beside it.
type table struct{ vectors, squares *tensor.Tensor }

func newModel(j *job, p pairs, vocabulary int) *model {
	random := rand.New(rand.NewPCG(1, 1))
	newTable := func() table {
		values := make([]float32, vocabulary*width)
		for i := range values {
			values[i] = float32(random.Int32N(1<<20)-1<<19) / (width << 20) // within ±0.5/width
		}
		return table{j.check(upload(j, values).Reshape(-1, width)), j.zeros(vocabulary, width)}
	}
	n := p.contexts.Len()
	return &model{
		job: j, pairs: p, word: newTable(), context: newTable(),
		everyWord: sequence(j, vocabulary), everyPair: sequence(j, n),
		dots: j.zeros(n), errors: j.zeros(n), slopes: j.zeros(n), wordGrad: j.zeros(vocabulary, width),
	}
}

// sequence returns the prepared index 0, 1, ..., n-1.
func sequence(j *job, n int) *tensor.Tensor {
	values := make([]int32, n)
	for i := range values {
		values[i] = int32(i)
	}
	return j.keep(ops.Prepare(j.s, upload(j, values), n))
}

// step lowers the sum of weight * error² / 2. Nothing in it waits for the device.
//
// Each word is a bag of its contexts. The gradient of that bag's weights is the dot
// product of each pair, and its sum, weighted by the slopes, is the word's gradient.
func (m *model) step() {
	s, word, context := m.s, m.word.vectors, m.context.vectors
	m.check(ops.EmbeddingBagWeightsGrad(s, context, m.contexts, m.offsets, word, ops.BagSum, ops.Into(m.dots)))
	m.check(ops.Scatter(s, m.dots, m.everyPair, m.negatedTargets, 0, ops.Add, ops.Into(m.errors)))
	m.check(ops.Scatter(s, m.errors, m.everyPair, m.weights, 0, ops.Mul, ops.Into(m.slopes)))

	m.check(ops.EmbeddingBag(s, context, m.contexts, m.offsets, ops.BagSum, ops.Weights(m.slopes), ops.Into(m.wordGrad)))
	m.check(ops.EmbeddingBagGrad(s, context, m.contexts, m.offsets, word, ops.BagSum, ops.Weights(m.slopes),
		ops.Adagrad(m.context.squares, rate, epsilon), ops.Into(context)))
	m.check(ops.GatherGrad(s, word.Shape(), m.everyWord, m.wordGrad, 0,
		ops.Adagrad(m.word.squares, rate, epsilon), ops.Into(word)))
}

// loss returns the mean of weight * error² before the last step. It waits for the device.
func (m *model) loss() float32 {
	m.check(ops.Scatter(m.s, m.errors, m.everyPair, m.slopes, 0, ops.Mul, ops.Into(m.dots)))
	sum := download[float32](m.job, m.keep(ops.SumTo(m.s, m.dots, nil)))
	if m.err != nil {
		return 0
	}
	return sum[0] / float32(m.dots.Len())
}
