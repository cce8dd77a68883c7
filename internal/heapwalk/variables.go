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
	maxReferences    = 32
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
	var users []string
	for range maxIndirections {
		if symbol := d.rt.Symbol(addr, d.pause); symbol != "" && !strings.Contains(symbol, "..stmp") {
			return label{shortName(symbol), d.isUser(packageOf(symbol)), true}
		}
		if users = d.appendUsers(users, addr); slices.ContainsFunc(users, func(name string) bool { return !isInitializer(name) }) {
			users = slices.DeleteFunc(users, isInitializer)
			break
		}
		if addr = d.index.Referrer(addr, d.pause); addr == 0 {
			break
		}
	}
	if len(users) == 0 {
		return label{text: "a package variable"}
	}
	isLibrary := func(name string) bool { return !d.isUser(packageOf(name)) }
	user := slices.ContainsFunc(users, func(name string) bool { return !isLibrary(name) })
	if user {
		users = slices.DeleteFunc(users, isLibrary)
	}
	users = users[:min(len(users), maxUsers)]
	for i, name := range users {
		users[i] = shortName(name)
	}
	return label{text: "a package variable used by " + strings.Join(users, ", "), user: user}
}

func isInitializer(function string) bool {
	return strings.HasSuffix(function, ".init") || strings.Contains(function, ".map.init.")
}

// appendUsers adds the functions whose code refers to addr. A library's code that was inlined counts as its caller's.
func (d *describer) appendUsers(users []string, addr uint64) []string {
	references := 0
	d.rt.References(d.pause, func(pc, target uint64) {
		if target != addr || references == maxReferences {
			return
		}
		references++
		name := d.rt.FuncName(pc)
		if !d.isUser(packageOf(name)) {
			name = d.rt.FuncName(d.rt.FuncEntry(pc))
		}
		if name != "" && !slices.Contains(users, name) {
			users = append(users, name)
		}
	})
	return users
}
