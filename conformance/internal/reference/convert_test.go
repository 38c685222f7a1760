package reference

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sheaf/sheaf/device"
)

// The hashes are of what the Python packages gguf and ml_dtypes make of the same bytes.
func TestDecodersAgreeWithOtherLibraries(t *testing.T) {
	const rows, width = 16, 1024
	var noise []byte
	for i := 0; len(noise) < 2*rows*width; i++ {
		sum := sha256.Sum256([]byte(strconv.Itoa(i)))
		noise = append(noise, sum[:]...)
	}
	for format, want := range map[device.Format]string{
		device.Q8_0:   "11eb0a956f1d3e02",
		device.Q4_0:   "976d7e191ac62deb",
		device.Q4_1:   "ca48c8779a15487b",
		device.Q5_0:   "e081ac5ce25bdc3f",
		device.Q5_1:   "4c9bdc88b7a721b1",
		device.Q2_K:   "5282fa9272a78a9e",
		device.Q3_K:   "59a8fb98ab1a1029",
		device.Q4_K:   "6756d00e80734be1",
		device.Q5_K:   "8f4bcdf5e6af2dfa",
		device.Q6_K:   "3226d06bdb8f1a8a",
		device.IQ4_NL: "225bccab968c4059",
		device.IQ4_XS: "6ef72da48706c7ce",
		device.E4M3:   "0274f4d9c40e5a3c",
		device.E5M2:   "0193bbdf2fe616f9",
	} {
		size := Codecs[format].RowBytes(width)
		call := Call{X: &Array{device.Uint8, []int{rows, size}, noise[:rows*size]}, Encoding: format}
		x, bits := call.decoded().X, []byte(nil)
		for i := range x.Len() {
			if f := FormatOf(x.DType); f.IsNaN(x.Bits(i)) {
				x.SetBits(i, f.NaN())
			}
			bits = binary.LittleEndian.AppendUint32(bits, uint32(x.Bits(i)))
		}
		assert.Equal(t, want, fmt.Sprintf("%.8x", sha256.Sum256(bits)), format)
	}
}

func TestRowsEndInTheirScaleAndBias(t *testing.T) {
	for format, row := range map[device.Format][]byte{
		device.Rowwise8: {1, 2, 0, 0, 0, 0x40, 0, 0, 0x80, 0xbf},
		device.Rowwise4: {0x21, 0, 0x40, 0, 0xbc},
	} {
		call := Call{X: &Array{device.Uint8, []int{1, len(row)}, row}, Encoding: format}
		assert.Equal(t, Of(device.Float32, []int{1, 2}, 1, 3), call.decoded().X, format)
	}
}

func TestIntegersRoundOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, dtype := range []device.DType{device.BFloat16, device.Float32, device.Float64} {
		digits := FormatOf(dtype).Fraction + 1
		for range 10000 {
			tie := (random.Uint64()>>(63-digits) | 1<<digits | 1) << random.IntN(64-digits)
			for _, n := range []uint64{tie - 1, tie, tie + 1} {
				want, _ := new(big.Float).SetPrec(uint(digits)).SetUint64(n).Float64()
				require.Equal(t, math.Float64bits(-want), math.Float64bits(decode(dtype, fromInteger(true, n, dtype))), "%d as %v", n, dtype)
			}
		}
	}
}
