package heapwalk

import (
	"slices"
	"strings"
)

// variableNames remembers the labels of package variables, since finding one reads the whole binary.
type variableNames map[uint64]label

const (
	maxVariableNames = 128
	maxUsers         = 3 // functions named in a label
	maxIndirections  = 3
)

func (d *describer) variable(addr uint64) label {
	if l, ok := (*d.globals)[addr]; ok {
		return l
	}
	if *d.globals == nil || len(*d.globals) == maxVariableNames {
		*d.globals = variableNames{}
	}
	l := d.findVariable(addr)
	(*d.globals)[addr] = l
	return l
}

// findVariable names a variable by its symbol or, in a stripped binary, by the functions that use it.
// The value of an initializer such as &T{} has neither, and is named by the variable that points to it.
func (d *describer) findVariable(addr uint64) label {
	for range maxIndirections {
		if symbol := d.rt.Symbol(addr, d.pause); symbol != "" && !strings.Contains(symbol, "..stmp") {
			return label{shortName(symbol), d.isUser(packageOf(symbol)), true}
		}
		if users := d.usersOf(addr); len(users) > 0 {
			l := label{user: d.isUser(packageOf(users[0]))}
			for i, name := range users {
				users[i] = shortName(name)
			}
			l.text = "a package variable used by " + strings.Join(users, ", ")
			return l
		}
		if addr = d.index.Referrer(addr, d.pause); addr == 0 {
			break
		}
	}
	return label{text: "a package variable"}
}

// usersOf returns a few functions whose code refers to addr, with initializers last.
func (d *describer) usersOf(addr uint64) []string {
	const maxSeen = 16
	var users, initializers []string
	d.rt.References(d.pause, func(pc, target uint64) {
		if target != addr || len(users)+len(initializers) >= maxSeen {
			return
		}
		name, list := d.rt.FuncName(pc), &users
		if strings.HasSuffix(name, ".init") {
			list = &initializers
		}
		if name != "" && !slices.Contains(*list, name) {
			*list = append(*list, name)
		}
	})
	users = append(users, initializers...)
	return users[:min(len(users), maxUsers)]
}
