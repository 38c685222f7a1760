package recipes

import (
	"github.com/sheaf/sheaf/device"
	"github.com/sheaf/sheaf/ops"
	"github.com/sheaf/sheaf/tensor"
)

// windowIndex returns, for an image of height by width pixels, the index that rolls it
// up and left by shift and cuts it into square windows. Its shape is [windows, size²].
func windowIndex(s device.Stream, height, width, size, shift int) (*tensor.Tensor, error) {
	var pixels []int32
	for top := 0; top < height; top += size {
		for left := 0; left < width; left += size {
			for i := range size * size {
				y, x := (top+i/size+shift)%height, (left+i%size+shift)%width
				pixels = append(pixels, int32(y*width+x))
			}
		}
	}
	index, err := tensor.Vector(pixels).To(s)
	if err != nil {
		return nil, err
	}
	return index.Reshape(-1, size*size)
}

// partition turns images of shape [B, height·width, C] into windows of shape [B, windows, size², C].
func partition(s device.Stream, images, index *tensor.Tensor) (*tensor.Tensor, error) {
	return ops.Gather(s, images, index, 1)
}
