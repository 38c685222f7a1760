package arm

import (
	"encoding/binary"
	"fmt"
	"log"

	"golang.org/x/arch/arm64/arm64asm"
)

// An Op is a vector instruction that Go's assembler lacks or gets wrong.
type Op struct {
	Syntax string // as in Arm's manual, with %d for the number of each register
	Base   uint32 // the encoding with all registers 0
}

// Instructions that several routines use.
var (
	FADD4S  = Op{"fadd v%d.4s, v%d.4s, v%d.4s", 0x4E20D400}
	FADD2D  = Op{"fadd v%d.2d, v%d.2d, v%d.2d", 0x4E60D400}
	FADDP4S = Op{"faddp v%d.4s, v%d.4s, v%d.4s", 0x6E20D400}
	FADDP2D = Op{"faddp v%d.2d, v%d.2d, v%d.2d", 0x6E60D400}
	FCMEQ4S = Op{"fcmeq v%d.4s, v%d.4s, v%d.4s", 0x4E20E400}
	FCVTL   = Op{"fcvtl v%d.4s, v%d.4h", 0x0E217800}
	FCVTL2  = Op{"fcvtl2 v%d.4s, v%d.8h", 0x4E217800}
	FCVTN   = Op{"fcvtn v%d.4h, v%d.4s", 0x0E216800}
	FCVTN2  = Op{"fcvtn2 v%d.8h, v%d.4s", 0x4E216800}
	SHLL    = Op{"shll v%d.4s, v%d.4h, #16", 0x2E613800}
	SHLL2   = Op{"shll2 v%d.4s, v%d.8h, #16", 0x6E613800}
)

// Emit emits the instruction. The destination comes first, as in Arm's manual.
func (op Op) Emit(registers ...V) {
	shifts := [...]int{0, 5, 16}
	word, numbers := op.Base, make([]any, len(registers))
	for i, v := range registers {
		word |= uint32(v) << shifts[i]
		numbers[i] = int(v)
	}
	Word(word, fmt.Sprintf(op.Syntax, numbers...))
}

// STNP stores a and b at base+offset, past the cache.
func STNP(a, b V, base R, offset int) {
	address := fmt.Sprintf("[x%d,#%d]", base, offset)
	if offset == 0 {
		address = fmt.Sprintf("[x%d]", base)
	}
	word := 0xAC000000 | uint32(offset/16)&0x7F<<15 | uint32(b)<<10 | uint32(base)<<5 | uint32(a)
	Word(word, fmt.Sprintf("stnp q%d, q%d, %s", a, b, address))
}

// Word emits a raw instruction, once a disassembler has agreed on its meaning.
func Word(word uint32, meaning string) {
	inst, err := arm64asm.Decode(binary.LittleEndian.AppendUint32(nil, word))
	if err != nil {
		log.Fatalf("arm: %#08x is not %q: %v", word, meaning, err)
	}
	if decoded := arm64asm.GNUSyntax(inst); decoded != meaning {
		log.Fatalf("arm: %#08x is %q, not %q", word, decoded, meaning)
	}
	I("WORD $0x%08x // %s", word, meaning)
}
