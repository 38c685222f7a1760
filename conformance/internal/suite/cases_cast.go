package suite

import (
	"slices"

	"github.com/sheaf/sheaf/device"
)

func castingTo(dtypes ...device.DType) traits {
	return byDType("to-%v", func(r *recipe) *device.DType { return &r.castTo }, dtypes)
}

func castGroups() []group {
	realTypes := slices.Concat([]device.DType{device.Bool}, integerTypes, meetingTypes, []device.DType{device.Float64})
	from, to := typed(realTypes...), castingTo(realTypes...)
	of := func(name string, shape ...int) trait { return shaped(name, geometry{x: append(dims{}, shape...)}) }
	usual := traits{of("vector", 1531), of("matrix", 37, 19), of("rank-3", 5, 7, 24)}
	odd := traits{of("0-d"), of("empty", 3, 0), of("rank-12", 2, 1, 2, 2, 1, 3, 2, 1, 2, 1, 2, 2)}
	widths := sweep("width", rowWidths, func(n int) geometry { return geometry{x: dims{n}} })
	medium := traits{of("many-elements", 300007), of("many-short-rows", 66001, 3), of("many-rows", 521, 509)}
	everyCode := traits{everyCode}
	return []group{
		cross(whole, from, usual[:1], to),
		cross(whole, typed(device.Complex64), usual[:1], castingTo(device.Complex64)),
		cross(whole, widest, usual[:1], castingTo(device.Complex128)),
		cross(most, typed(device.Int8, device.Uint8), usual[:1], to, everyCode),
		cross(whole, from[:1], usual[:1], to[1:], everyCode), // any byte but 0 is true
		cross(sampleRate{0, 8, 1}, slices.Concat(halves, typed(device.Int16, device.Uint16)), traits{of("65536-elements", 65536)}, to, everyCode),
		cross(whole, single, usual[1:2], to[9:10], views),
		cross(sparse, from, usual[1:], to, views),
		cross(sampled, from, odd, to),
		cross(sparse, from, widths, to, edges[2:]),
		cross(sampled, meeting, widths, castingTo(meetingTypes...), edges[1:]).thinned(2),
		cross(bulk, single, medium[:1], to[9:11]),
		cross(veryCostly, from, medium, to, bulkViews[:3]),
		cross(fullOnly, meeting, traits{of("large-vector", 1<<23+9)}, to[10:12]),
	}
}

func concatGroups() []group {
	joining := func(name string, x []int, axis int, parts ...int) trait {
		return shaped(name, geometry{x: x, axis: axis, parts: parts})
	}
	usual := traits{
		joining("rows", dims{0, 19}, 0, 5, 1, 7), joining("columns", dims{11, 0}, -1, 13, 3, 16), joining("middle-axis", dims{3, 0, 5}, 1, 2, 7),
	}
	odd := traits{
		joining("one-part", dims{0, 3}, 0, 4), joining("empty-parts", dims{3, 0}, 1, 0, 2, 0, 1), joining("all-empty", dims{3, 0}, 1, 0, 0),
		joining("empty-batch", dims{0, 0}, 1, 2, 3), joining("single-columns", dims{37, 0}, 1, 1, 1, 1), joining("40-parts", dims{2, 0}, 1, upTo(40)...),
	}
	medium := traits{joining("many-rows", dims{0, 64}, 0, 2003, 1009), joining("many-short-rows", dims{20011, 0}, 1, 3, 1, 4)}
	return []group{
		cross(whole, everyDType, usual[:2]),
		cross(whole, single, slices.Concat(usual[2:], odd)),
		cross(whole, single, usual[1:2], views),
		cross(sampled, everySize, slices.Concat(usual, odd), optional(views...)).thinned(2),
		cross(sampleRate{0, 8, 1}, everySize, medium),
	}
}
