package plaintext

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"":                          "",
		"a":                         "a",
		"\ufeffaé":                  "aé",
		"a\xe9 é \ufffd":            "aé é \ufffd",
		"\xff\xfea\x00\xe9\x00":     "aé",
		"\xfe\xff\x00a\x00\xe9":     "aé",
		"a\x00\x3d\xd8\x00\xde":     "a\U0001f600",
		"\x00a\xd8\x3d\xde\x00\x00": "a\U0001f600",
	} {
		assert.Equal(t, want, string(Decode([]byte(saved))), "%q", saved)
	}
}
