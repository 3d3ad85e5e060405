package bpf

import (
	"fmt"
	"strconv"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	classic "golang.org/x/net/bpf"
)

// The registers of classic BPF. Packet loads write to R0 and need the frame in R6.
const (
	regA     = asm.R0
	regFrame = asm.R6
	regX     = asm.R7
	regSpare = asm.R8
)

var (
	registers = map[classic.Register]asm.Register{classic.RegA: regA, classic.RegX: regX}
	sizes     = map[int]asm.Size{1: asm.Byte, 2: asm.Half, 4: asm.Word}
	// frameFields holds offsets in struct __sk_buff.
	frameFields = map[classic.Extension]int16{
		classic.ExtLen: 0, classic.ExtType: 4, classic.ExtVLANTagPresent: 20, classic.ExtVLANTag: 24, classic.ExtInterfaceIndex: 40,
	}
	comparisons = map[classic.JumpTest]struct {
		op      asm.JumpOp
		negated bool
	}{
		classic.JumpEqual: {asm.JEq, false}, classic.JumpNotEqual: {asm.JEq, true},
		classic.JumpGreaterThan: {asm.JGT, false}, classic.JumpLessOrEqual: {asm.JGT, true},
		classic.JumpGreaterOrEqual: {asm.JGE, false}, classic.JumpLessThan: {asm.JGE, true},
		classic.JumpBitsSet: {asm.JSet, false}, classic.JumpBitsNotSet: {asm.JSet, true},
	}
)

// SetFilter makes a passive sensor run a classic BPF program on the frames of a port. A socket
// has room for one filter only, so the program is translated, and weir's own ends by calling it.
func (p *Programs) SetFilter(port int, filter []classic.Instruction) error {
	code := asm.Instructions{asm.Mov.Reg(regFrame, asm.R1), asm.Mov.Imm(regA, 0), asm.Mov.Imm(regX, 0)}
	for at, instruction := range filter {
		translated := translate(instruction, at)
		if translated == nil {
			return fmt.Errorf("the filter's instruction %q has no translation", instruction)
		}
		translated[0] = translated[0].WithSymbol(label(at))
		code = append(code, translated...)
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: "weir_filter", Type: ebpf.SocketFilter, Instructions: code, License: "Apache-2.0"})
	if err != nil {
		return err
	}
	defer program.Close()
	return p.collection.Maps[weirMapFilters].Put(uint32(port), program)
}

func label(at int) string { return "classic" + strconv.Itoa(at) }

// translate returns nil for what libpcap does not generate.
func translate(instruction classic.Instruction, at int) asm.Instructions {
	after := func(skip uint32) string { return label(at + 1 + int(skip)) }
	scratch := func(n int) int16 { return int16(-4 * (n + 1)) }
	branch := func(test classic.JumpTest, operand asm.Register, ifTrue, ifFalse uint8) asm.Instructions {
		if comparisons[test].negated {
			ifTrue, ifFalse = ifFalse, ifTrue
		}
		return asm.Instructions{comparisons[test].op.Reg32(regA, operand, after(uint32(ifTrue))), asm.Ja.Label(after(uint32(ifFalse)))}
	}
	switch i := instruction.(type) {
	case classic.LoadConstant:
		return asm.Instructions{asm.Mov.Imm32(registers[i.Dst], int32(i.Val))}
	case classic.LoadAbsolute:
		return asm.Instructions{asm.LoadAbs(int32(i.Off), sizes[i.Size])}
	case classic.LoadIndirect:
		return asm.Instructions{asm.LoadInd(regA, regX, int32(i.Off), sizes[i.Size])}
	case classic.LoadMemShift:
		return asm.Instructions{
			asm.Mov.Reg(regSpare, regA), asm.LoadAbs(int32(i.Off), asm.Byte),
			asm.And.Imm32(regA, 0xF), asm.LSh.Imm32(regA, 2), asm.Mov.Reg(regX, regA), asm.Mov.Reg(regA, regSpare),
		}
	case classic.LoadExtension:
		if offset, known := frameFields[i.Num]; known {
			return asm.Instructions{asm.LoadMem(regA, regFrame, offset, asm.Word)}
		}
	case classic.LoadScratch:
		return asm.Instructions{asm.LoadMem(registers[i.Dst], asm.RFP, scratch(i.N), asm.Word)}
	case classic.StoreScratch:
		return asm.Instructions{asm.StoreMem(asm.RFP, scratch(i.N), registers[i.Src], asm.Word)}
	case classic.ALUOpConstant: // eBPF kept the operations' numbers
		return asm.Instructions{asm.ALUOp(i.Op).Imm32(regA, int32(i.Val))}
	case classic.ALUOpX:
		operation := asm.ALUOp(i.Op).Reg32(regA, regX)
		if i.Op != classic.ALUOpDiv && i.Op != classic.ALUOpMod {
			return asm.Instructions{operation}
		}
		// Dividing by zero rejects the frame.
		return asm.Instructions{operation, asm.JNE.Imm32(regX, 0, after(0)), asm.Mov.Imm(regA, 0), asm.Return()}
	case classic.NegateA:
		return asm.Instructions{asm.Neg.Imm32(regA, 0)}
	case classic.TAX:
		return asm.Instructions{asm.Mov.Reg(regX, regA)}
	case classic.TXA:
		return asm.Instructions{asm.Mov.Reg(regA, regX)}
	case classic.Jump:
		return asm.Instructions{asm.Ja.Label(after(i.Skip))}
	case classic.JumpIf:
		return append(asm.Instructions{asm.Mov.Imm32(regSpare, int32(i.Val))}, branch(i.Cond, regSpare, i.SkipTrue, i.SkipFalse)...)
	case classic.JumpIfX:
		return branch(i.Cond, regX, i.SkipTrue, i.SkipFalse)
	case classic.RetConstant:
		return asm.Instructions{asm.Mov.Imm32(regA, int32(i.Val)), asm.Return()}
	}
	return nil
}
