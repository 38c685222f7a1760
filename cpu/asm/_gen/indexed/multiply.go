package main

// multiplyRows emits a routine.Multiplier for rows of at least eight elements.
// A vector holds one group of products, so four vectors give half a vector of sums.
func multiplyRows(target machine, t dtype) {
	target.begin("multiplyRows"+string(t), "func(sums, src, other unsafe.Pointer, to, from []int, n int)")
	m := rows{target, target.arg("other"), target.arg("src"), target.base("to"), target.base("from"), target.lastOf("to"), target.arg("n"), target.register()}
	sums, lastFrom, i, left := m.arg("sums"), m.lastOf("from"), m.register(), m.register()
	a, b, ahead := m.register(), m.register(), m.register() // in the rows of src and other, and in the row to prefetch
	const group, wide, negativeZeros = 8, 4, weight

	product := func(v vec) {
		if from := at(a).plus(int(v) * group * t.size()); t == f32 {
			m.loadVector(vectorBytes, from, v)
		} else {
			m.loadWidened(t, vectorBytes, from, v)
		}
		m.applyLoaded(multiply, f32, vectorBytes, v, at(b).plus(int(v)*vectorBytes), v)
	}
	// finish takes vector 0 from the sums of pairs to those of the given number of groups, and moves on.
	finish := func(second vec, groups int) {
		m.addPairs(0, second, 0)
		m.addHalves(0)
		m.storeVector(groups*wide, 0, at(sums))
		for offset := 0; offset < groups*group*t.size(); offset += lineBytes {
			m.prefetch(sum(a, ahead).plus(offset))
		}
		m.address(at(sums).plus(groups*wide), sums)
		m.address(at(a).plus(groups*group*t.size()), a)
		m.address(at(b).plus(groups*vectorBytes), b)
		m.address(at(left).plus(-groups*group), left)
	}
	m.constant(repeated(wide, 1<<31), negativeZeros)
	m.set(t.size(), left)
	m.times(m.width, left)
	chooseAhead(m, left, m.ahead)
	m.set(0, i)
	m.each("row", i, func() {
		m.rowAhead(m.src, m.from, i, lastFrom, ahead)
		m.row(m.src, m.from, i, a)
		m.row(m.dst, m.to, i, b)
		m.subtract(a, ahead)
		m.address(at(m.width), left)
		m.branch(left, lt, 4*group, "groups")
		m.label("fourGroups")
		for v := range vec(4) {
			product(v)
		}
		m.addPairs(0, 1, 0)
		m.addPairs(2, 3, 2)
		finish(2, 4)
		m.branch(left, ge, 4*group, "fourGroups")

		m.label("groups")
		m.branch(left, le, 0, "rowDone")
		m.branch(left, lt, group, "rest")
		product(0)
		m.label("group")
		m.addPairs(0, 0, 0)
		finish(0, 1)
		m.jump("groups")

		// The last products go through memory, to move them down and pad them with -0.
		m.label("rest")
		m.address(mem{a, left, t.size(), -group * t.size()}, a)
		m.address(mem{b, left, wide, -vectorBytes}, b)
		product(0)
		m.storeVector(vectorBytes, 0, at(sums))
		m.storeVector(vectorBytes, negativeZeros, at(sums).plus(vectorBytes))
		m.set(group, b)
		m.subtract(left, b)
		m.loadVector(vectorBytes, mem{sums, b, wide, 0}, 0)
		m.jump("group")
		m.label("rowDone")
		m.prefetch(sum(a, ahead).plus(-1))
	})
}
