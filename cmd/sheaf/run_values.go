package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func parseInt64(text string) (int64, error) { return parseInteger(text, 64) }

func parseInt(text string) (int, error) {
	n, err := parseInteger(text, strconv.IntSize)
	return int(n), err
}

func parseInteger(text string, bits int) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, bits)
	if err != nil {
		return 0, fmt.Errorf("%q is not a %d-bit integer", text, bits)
	}
	return n, nil
}

// parseInts reads a list such as 3,4, also as Python or Go prints it: (3, 4), (3,), [3 4].
func parseInts(text string) ([]int, error) {
	text = strings.TrimSpace(text)
	if n := len(text); n >= 2 && (text[0] == '(' && text[n-1] == ')' || text[0] == '[' && text[n-1] == ']') {
		text = strings.TrimSpace(text[1 : n-1])
	}
	fields := strings.Fields(text)
	if strings.Contains(text, ",") {
		fields = strings.Split(strings.TrimSuffix(text, ","), ",")
	}
	var list []int
	for _, field := range fields {
		n, err := parseInt(field)
		if err != nil {
			return nil, fmt.Errorf("want integers with commas between them, but %w", err)
		}
		list = append(list, n)
	}
	return list, nil
}

func parseChoice[T fmt.Stringer](text string, choices ...T) (choice T, err error) {
	i := slices.IndexFunc(choices, func(c T) bool { return strings.EqualFold(c.String(), text) })
	if i < 0 {
		return choice, fmt.Errorf("want one of %v", choices)
	}
	return choices[i], nil
}
