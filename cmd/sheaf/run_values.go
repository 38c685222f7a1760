package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

func parseSwitch(text string) (int64, error) {
	switch on, err := strconv.ParseBool(text); {
	case err != nil:
		return 0, errors.New("want true or false")
	case on:
		return 1, nil
	}
	return 0, nil
}

func parseFloat(text string) (float64, error) {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsInf(x, 0) || math.IsNaN(x) {
		return 0, fmt.Errorf("%q is not a finite number", text)
	}
	return x, nil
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
		n, err := parseInteger(field, strconv.IntSize)
		if err != nil {
			return nil, fmt.Errorf("want integers with commas between them, but %w", err)
		}
		list = append(list, int(n))
	}
	return list, nil
}
