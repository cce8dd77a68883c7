package main

import (
	"go/version"
	"reflect"
)

// oldestOwn is the first release that can build the library. Earlier ones are read only from outside.
const oldestOwn = "go1.26"

// absent is the tag of what a release lacks, which stays 0.
const absent = `value:"0"`

// earlier has the tags that a group or a field had before some release, oldest first. They replace those of its declaration.
var earlier = []struct {
	before string
	tags   map[string]reflect.StructTag
}{
	{"go1.23", map[string]reflect.StructTag{
		"Special.WeakHandle": absent,
		"Special.KindWeak":   absent,
		"G.SyscallBP":        absent,
		"Itab.Interface":     `of:"runtime.itab" offset:"inter"`,
		"Itab.Type":          `of:"runtime.itab" offset:"_type"`,
		"Itab.Hash":          `of:"runtime.itab" offset:"hash" bytes:"4"`,
	}},
	{"go1.24", map[string]reflect.StructTag{
		"Func.ObjectPtrBytes": `of:"runtime.stackObjectRecord" offset:"_ptrdata" bytes:"4"`,
		"Special.Offset":      `offset:"special.offset" bytes:"2"`,
		"Special.Cleanup":     absent,
		"Special.KindCleanup": absent,
		"Labels":              absent,
		"SyncMap":             absent,
		"Type.MapGroup":       `of:"internal/abi.MapType" offset:"Bucket"`,
		"Map":                 `of:"runtime.hmap"`,
		"Map.Header":          `shape:"runtime.hmap"`,
		"Map.Used":            `offset:"count"`,
		"Map.Seed":            `offset:"hash0" bytes:"4"`,
		"Map.Directory":       `offset:"buckets"`,
		"Map.Depth":           `offset:"B" bytes:"1"`,
		"Map.GroupSlots":      `const:"internal/abi.MapBucketCount"`,
		"Map.Tables":          absent,
		"Map.Shift":           absent,
		"Map.Table":           absent,
		"Map.TableGroups":     absent,
		"Map.TableSlots":      absent,
	}},
	{"go1.25", map[string]reflect.StructTag{
		"Heap.ArenaList":        `of:"runtime.mheap" offset:"allArenas.array"`,
		"Heap.InlineMarks":      absent,
		"Queues.FinalizerLink":  `of:"runtime.finblock" offset:"alllink"`,
		"Queues.FinalizerCount": `of:"runtime.finblock" offset:"cnt" bytes:"4"`,
		"Queues.Finalizers":     `of:"runtime.finblock" offset:"fin" bytes:"4040"`,
		"Queues.FinalizerBlock": `size:"runtime.finblock"`,
		"Queues.CleanupLink":    absent,
		"Queues.CleanupCount":   absent,
		"Queues.Cleanups":       absent,
		"Queues.CleanupBlock":   absent,
		"Queues.CleanupSize":    absent,
		"Scheduler.Free":        `offset:"gFree.n" bytes:"4"`,
		"Scheduler.FreeNoStack": absent,
		"Scheduler.FreeOnP":     `of:"runtime.p" offset:"gFree.n" bytes:"4"`,
	}},
	{"go1.26", map[string]reflect.StructTag{
		"Module.HeaderMagic":  `value:"0xfffffff1"`,
		"Heap.InlineMarks":    `value:"128"`, // with GOEXPERIMENT=greenteagc
		"Special.Cleanup":     `of:"runtime.specialCleanup" offset:"fn"`,
		"Special.CleanupCall": absent,
		"Special.CleanupFunc": absent,
		"Special.CleanupArg":  absent,
		"Queues.CleanupSize":  `value:"8"`,
		"G.SudogChan":         `of:"runtime.sudog" offset:"c"`,
		"Status.Leaked":       `const:"runtime._Gpreempted"`,
		"Labels.Array":        `offset:"LabelSet.list.array"`,
		"Labels.Len":          `offset:"LabelSet.list.len"`,
		"Labels.Size":         `size:"runtime/pprof.label"`,
		"Labels.Key":          `of:"runtime/pprof.label" offset:"key.str"`,
		"Labels.KeyLen":       `of:"runtime/pprof.label" offset:"key.len"`,
		"Type.MapGroup":       `of:"internal/abi.SwissMapType" offset:"Group"`,
		"Type.FlagDirect":     absent,
		"Map.GroupSlots":      `const:"internal/abi.SwissMapGroupSlots"`,
	}},
}

// tagOf returns the tag that a group or a field has in the probe's release.
func (p *probe) tagOf(name string, declared reflect.StructTag) reflect.StructTag {
	for _, e := range earlier {
		if tag, ok := e.tags[name]; ok && p.isBefore(e.before) {
			return tag
		}
	}
	if end := declared.Get("before"); end != "" && !p.isBefore(end) {
		return absent
	}
	return declared
}

func (p *probe) isBefore(release string) bool { return version.Compare(p.release, release) < 0 }
