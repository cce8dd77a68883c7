package rt

// References calls visit for each amd64 instruction that loads, stores or takes an address relative to itself.
// It does not decode instructions, so a rare reference is false.
func (r *Runtime) References(pause Pause, visit func(pc, target uint64)) {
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
