package dense

import (
	"slices"
	"testing"

	"github.com/sheaf/sheaf/cpu/internal/guard"
	"github.com/sheaf/sheaf/cpu/internal/routine"
	"github.com/sheaf/sheaf/device"
)

type copyCase struct {
	size          int
	shape, shifts []int
	dst, src      layout
	zeros         bool
}

func (r *rig) checkCopy(t *testing.T, c copyCase) {
	t.Helper()
	dstStrides, dstExtent := c.dst.strides(c.shape)
	srcStrides, srcExtent := c.src.strides(c.shape)
	axes := make([]device.Axis, len(c.shape))
	for i, n := range c.shape {
		axes[i] = device.Axis{Len: n, Dst: dstStrides[i], Src: srcStrides[i]}
		if c.shifts != nil {
			axes[i].Shift = c.shifts[i]
		}
	}
	src := r.place(r.src, srcExtent*c.size)
	copy(src, r.noise)
	if c.zeros {
		clear(src)
	}
	old := r.noise[1:][:dstExtent*c.size]
	want := slices.Clone(old)
	visit(axes, 0, 0, func(to, from int) { copy(want[to*c.size:][:c.size], src[from*c.size:]) })
	if c.zeros {
		src = nil
	}
	r.check(t, old, want, c, func(e *Engine, dst []byte) error {
		return e.Copy(guard.Pointer(dst), guard.Pointer(src), axes, c.size)
	})
}

func TestCopyRandomBoxes(t *testing.T) {
	r := newRig(t)
	for i := range trials(3000) {
		c := copyCase{size: 1 << r.random.IntN(5), zeros: i%10 == 0}
		c.shape = r.shape([]int{200, 5000, 5000, 60000}[i%4])
		c.dst, c.src = r.layout(len(c.shape), false), r.layout(len(c.shape), true)
		for _, n := range c.shape {
			c.shifts = append(c.shifts, r.random.IntN(n)*r.random.IntN(2))
		}
		r.checkCopy(t, c)
	}
}

func TestCopyEveryRowLength(t *testing.T) {
	r := newRig(t)
	for n := 1; n < longRun+routine.Line; n += 1 + n/150*10 {
		r.checkCopy(t, copyCase{size: 1, shape: []int{130 + 2500/n, n}, shifts: []int{0, r.random.IntN(n)}})
		r.checkCopy(t, copyCase{size: 1, shape: []int{3, n}, dst: layout{gap: 1}})
		for size := 1; size <= 16; size *= 2 {
			r.checkCopy(t, copyCase{size: size, shape: []int{3, n}, dst: layout{gap: 1}, src: layout{repeat: []int{1}}})
		}
	}
}

func TestCopyTransposesAtPowersOfTwo(t *testing.T) {
	r := newRig(t)
	for size := 1; size <= 16; size *= 2 {
		for _, columns := range []int{9, 40, transposeRun/size + 1, transposeRun/size + 20} {
			c := copyCase{size: size, shape: []int{2048 / size, columns}, src: layout{order: []int{1, 0}}}
			r.checkCopy(t, c)
			c.shifts = []int{r.random.IntN(c.shape[0]), r.random.IntN(columns)}
			r.checkCopy(t, c)
		}
	}
}

func TestCopyTransposesAtEverySize(t *testing.T) {
	r := newRig(t)
	for size := 1; size <= 8; size *= 2 {
		for n := 1; n < 700; n += 1 + n/35*150 {
			long := 2*tileBytes/(n*size) + 1 + r.random.IntN(40)
			for _, shape := range [][]int{{1, n, long}, {1, long, n}, {long/33 + 1, n, 33}} {
				r.checkCopy(t, copyCase{size: size, shape: shape, dst: layout{gap: n % 2}, src: layout{order: []int{0, 2, 1}}})
			}
		}
	}
}

func TestCopyTransposesASourceWithGaps(t *testing.T) {
	newRig(t).checkCopy(t, copyCase{size: 4, shape: []int{2048, 128, 1}, src: layout{order: []int{1, 0, 2}, gap: 3}})
}

func TestCopyOnManyWorkers(t *testing.T) {
	r := newRig(t)
	for name, c := range map[string]copyCase{
		"one run":          {size: 16, shape: []int{0}, shifts: []int{12345}},
		"long rows":        {size: 8, shape: []int{0, 31, 511}, shifts: []int{1, 3, 255}},
		"short rows":       {size: 8, shape: []int{0, 7}, shifts: []int{1000, 1}},
		"small matrices":   {size: 8, shape: []int{0, 5, 7}, shifts: []int{1000, 2, 1}},
		"repeated row":     {size: 8, shape: []int{0, 999, 3}, src: layout{repeat: []int{1}}},
		"repeated value":   {size: 8, shape: []int{0, 25}, src: layout{repeat: []int{1}}},
		"repeated block":   {size: 8, shape: []int{0, 200, 9}, src: layout{repeat: []int{0}, gap: 1}},
		"zeros":            {size: 16, shape: []int{0}, zeros: true},
		"zeros in rows":    {size: 16, shape: []int{0, 300}, dst: layout{gap: 1}, zeros: true},
		"transposed bytes": {size: 1, shape: []int{0, 1001}, shifts: []int{77, 0}, src: layout{order: []int{1, 0}}},
		"transpose":        {size: 16, shape: []int{0, 1001}, src: layout{order: []int{1, 0}}},
	} {
		row := c.size
		for _, n := range c.shape[1:] {
			row *= n
		}
		c.shape[0] = 3*routine.ChunkBytes/row + 1
		t.Run(name, func(t *testing.T) { r.checkCopy(t, c) })
	}
}
