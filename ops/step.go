package ops

import (
	"fmt"
	"slices"

	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/internal/core"
	"github.com/sheaf/sheaf/internal/core/bridge"
)

// trainRows is the training step of a gather, whose entries are bags of one.
func (c *call) trainRows(table, ids, weights, terms *core.View) error {
	switch {
	case table.Rank() != 2 || c.selection.first != 0:
		return fmt.Errorf("a training step updates rows of a matrix, not axis %d of shape %v", c.selection.first, table.Shape())
	case !table.DType.IsFloat():
		return fmt.Errorf("a training step needs real floats, but the table has dtype %v", table.DType)
	}
	in := bagged{table: table, mode: BagSum, bags: ids.Len()}
	rows, err := c.Reshaped(terms, []int{in.bags, table.Shape()[1]})
	if err != nil {
		return err
	}
	if in.ids, err = c.keep(c.Reshaped(ids, []int{in.bags, 1})); err != nil {
		return err
	}
	if c.has(optWeights) {
		if in.weights, err = c.Reshaped(weights, []int{in.bags, 1}); err != nil {
			return err
		}
	}
	return c.train(table, &in, &rows)
}

// train updates the rows of table that the bags name, from each bag's row of terms.
func (c *call) train(table *core.View, in *bagged, terms *core.View) error {
	rule, state, err := c.rule(table)
	if err != nil {
		return fmt.Errorf("state: %w", err)
	}
	if in.isEmpty() {
		return c.withoutRows(table, in, false)
	}
	k := &c.step
	k.Dst, k.Src = table.Operand, terms.Operand
	k.Rule, k.Rate, k.Epsilon = rule, c.rate, c.epsilon
	k.State = device.Matrix{Operand: state.Operand, Row: state.Stride(0), Column: state.Stride(1)}
	c.describeWriting(&k.Bags, in, table, terms)
	return launchIndexed(c, k, &k.Bags.Index, in.use(sortsAll))
}

// rule takes in the optimizer's state, whose shape picks the rule. It comes after
// the output, which the state may not overlap either.
func (c *call) rule(table *core.View) (device.Rule, *core.View, error) {
	if c.has(optSGD) {
		return device.SGD, &absent, nil
	}
	t := bridge.Core(c.state)
	if err := c.Use(t); err != nil {
		return 0, nil, err
	}
	rule, state := device.Adagrad, t.View()
	switch {
	case state.DType != table.DType.Wide():
		return 0, nil, fmt.Errorf("the tensor has dtype %v, but a table of %v needs %v", state.DType, table.DType, table.DType.Wide())
	case slices.Equal(state.Shape(), table.Shape()[:1]):
		rule = device.RowAdagrad
	case !slices.Equal(state.Shape(), table.Shape()):
		return 0, nil, fmt.Errorf("the tensor has shape %v, but needs the table's, %v, or %v for the row-wise rule", state.Shape(), table.Shape(), table.Shape()[:1])
	}
	return rule, state, c.checkWritable(t)
}
