package rt

// References calls visit for each instruction that takes an address in the binary, or loads or stores a word or two
// there. It does not decode every instruction, so a rare reference is false.
func (r *Runtime) References(pause Pause, visit func(pc, target uint64)) {
	if r.isARM64() {
		r.referencesARM64(pause, visit)
	} else {
		r.referencesAMD64(pause, visit)
	}
}

// referencesAMD64 looks for operands that are relative to the instruction's end.
func (r *Runtime) referencesAMD64(pause Pause, visit func(pc, target uint64)) {
	const (
		displacement = 4
		rexW, escape = 0x48, 0x0f
	)
	for p := r.Text.Start + 2; p+1+displacement <= r.Text.End; p++ {
		if p%osPage == 0 {
			pause()
		}
		if r.Uint8(p)&0xc7 != 0x05 { // the ModRM byte of a RIP-relative operand
			continue
		}
		prefix, opcode := r.Uint8(p-2), r.Uint8(p-1)
		movOrLea := prefix&0xf8 == rexW && (opcode == 0x89 || opcode == 0x8b || opcode == 0x8d)
		movups := prefix == escape && (opcode == 0x10 || opcode == 0x11)
		if movOrLea || movups {
			visit(p, p+1+displacement+uint64(int32(r.Uint32(p+1))))
		}
	}
}

// referencesARM64 looks for the assembler's pair: an ADRP, which puts the address of a 4 KiB page in a register,
// and an instruction that adds an offset to that register.
func (r *Runtime) referencesARM64(pause Pause, visit func(pc, target uint64)) {
	const (
		size                 = 4
		adrpMask, adrp       = 0x9f000000, 0x90000000
		addMask, add         = 0xffc00000, 0x91000000
		accessMask, access64 = 0xff800000, 0xf9000000 // LDR or STR of a word, whose offset counts words
		register             = 0x1f
	)
	for pc := r.Text.Start; pc+2*size <= r.Text.End; pc += size {
		if pc%osPage == 0 {
			pause()
		}
		first := r.Uint32(pc)
		if first&adrpMask != adrp {
			continue
		}
		second := r.Uint32(pc + size)
		if second>>5&register != first&register {
			continue
		}
		// The distance in pages is a signed number of 21 bits, whose lowest two stand apart.
		pages := int64(first>>5<<2|first>>29&3) << (64 - 21) >> (64 - 21)
		page, offset := pc&^0xfff+uint64(pages<<12), second>>10&0xfff
		switch {
		case second&addMask == add:
			visit(pc, page+offset)
		case second&accessMask == access64:
			visit(pc, page+offset*WordSize)
		}
	}
}
