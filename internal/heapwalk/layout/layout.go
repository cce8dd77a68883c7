package layout

// A Layout describes the runtime of one Go release on one architecture.
//
// Tags tell the generator what to look up:
//
//	of      the struct that a field, or each field of a group, is about
//	offset  the offset of a field in that struct, which must be as wide as the tag bytes says, or else a word
//	size    the size of a struct
//	shape   the Shape of an object that holds a struct
//	const   the value of a constant
//	value   the value itself
//	before  the first release that lacks the field, or the group; it is 0 from then on
//
// The generator has the tags that differed in earlier releases.
type Layout struct {
	Release string // such as go1.26
	Arch    string // as in GOARCH

	Module  Module  `of:"runtime.moduledata"`
	Func    Func    `of:"runtime._func"`
	Heap    Heap    `of:"runtime.heapArena"`
	Span    Span    `of:"runtime.mspan"`
	Special Special `of:"runtime.specialprofile"`
	Queues  Queues
	Bucket  Bucket `of:"runtime.bucket"`
	G       G      `of:"runtime.g"`
	Status  Status
	Labels  Labels  `of:"runtime/pprof.labelMap"`
	Type    Type    `of:"internal/abi.Type"`
	Struct  Struct  `of:"internal/abi.StructType"`
	Field   Field   `of:"internal/abi.StructField"`
	Itab    Itab    `of:"internal/abi.ITab"`
	Map     Map     `of:"internal/runtime/maps.Map"`
	Buckets Buckets `of:"runtime.hmap" before:"go1.24"`
	Chan    Chan    `of:"runtime.hchan"`
	SyncMap SyncMap `of:"internal/sync.entry[go.shape.interface {},go.shape.interface {}]"`
}

// A Shape is all that the heap knows of a small object: its size class, and a bit for each word that is a pointer.
type Shape struct{ Size, Mask uint64 }

// Module is the linker's record of the binary's segments.
type Module struct {
	Header        uint64 `offset:"pcHeader"`
	HeaderMagic   uint64 `const:"internal/abi.CurrentPCLnTabMagic"`
	MinPC         uint64 `offset:"minpc"`
	MaxPC         uint64 `offset:"maxpc"`
	Text          uint64 `offset:"text"`
	TextEnd       uint64 `offset:"etext"`
	NoPtrData     uint64 `offset:"noptrdata"`
	NoPtrDataEnd  uint64 `offset:"enoptrdata"`
	Data          uint64 `offset:"data"`
	DataEnd       uint64 `offset:"edata"`
	BSS           uint64 `offset:"bss"`
	BSSEnd        uint64 `offset:"ebss"`
	NoPtrBSS      uint64 `offset:"noptrbss"`
	NoPtrBSSEnd   uint64 `offset:"enoptrbss"`
	Types         uint64 `offset:"types"`
	TypesEnd      uint64 `offset:"etypes"`
	DataMask      uint64 `offset:"gcdatamask.bytedata"`
	DataMaskWords uint64 `offset:"gcdatamask.n" bytes:"4"`
	BSSMask       uint64 `offset:"gcbssmask.bytedata"`
	BSSMaskWords  uint64 `offset:"gcbssmask.n" bytes:"4"`
	FuncNames     uint64 `offset:"funcnametab.array"`
	PCValues      uint64 `offset:"pctab.array"`
	FuncRecords   uint64 `offset:"pclntable.array"`
	FuncEntries   uint64 `offset:"ftab.array"`
	FuncCount     uint64 `offset:"ftab.len"`
	FuncData      uint64 `offset:"gofunc"`
}

// Func is a function's record in the pclntab, its entry in the table that leads there, and its stack maps.
// The record is followed by the offsets of its pc-value tables, and then by those of its data.
type Func struct {
	Name           uint64 `offset:"nameOff" bytes:"4"`
	ArgBytes       uint64 `offset:"args" bytes:"4"`
	SPTable        uint64 `offset:"pcsp" bytes:"4"`
	TableCount     uint64 `offset:"npcdata" bytes:"4"`
	DataCount      uint64 `offset:"nfuncdata" bytes:"1"`
	Size           uint64 `size:"runtime._func"`
	EntryPC        uint64 `of:"runtime.functab" offset:"entryoff" bytes:"4"`
	EntryRecord    uint64 `of:"runtime.functab" offset:"funcoff" bytes:"4"`
	EntrySize      uint64 `size:"runtime.functab"`
	MapIndexTable  uint64 `const:"internal/abi.PCDATA_StackMapIndex"`
	ArgsData       uint64 `const:"internal/abi.FUNCDATA_ArgsPointerMaps"`
	LocalsData     uint64 `const:"internal/abi.FUNCDATA_LocalsPointerMaps"`
	ObjectsData    uint64 `const:"internal/abi.FUNCDATA_StackObjects"`
	MapCount       uint64 `of:"runtime.stackmap" offset:"n" bytes:"4"`
	MapBits        uint64 `of:"runtime.stackmap" offset:"nbit" bytes:"4"`
	Maps           uint64 `of:"runtime.stackmap" offset:"bytedata" bytes:"1"`
	ObjectOffset   uint64 `of:"runtime.stackObjectRecord" offset:"off" bytes:"4"`
	ObjectPtrBytes uint64 `of:"runtime.stackObjectRecord" offset:"ptrBytes" bytes:"4"`
	ObjectSize     uint64 `size:"runtime.stackObjectRecord"`
}

// Heap leads from an address to its span.
type Heap struct {
	ArenaBase     uint64 `const:"runtime.arenaBaseOffsetUintptr"`
	ArenaSpans    uint64 `offset:"spans" bytes:"65536"`
	ArenaSpecials uint64 `offset:"pageSpecials" bytes:"1024"`
	Arenas        uint64 `of:"runtime.mheap" offset:"arenas"`
	ArenaList     uint64 `of:"runtime.mheap" offset:"heapArenas.array"`
	InlineMarks   uint64 `size:"runtime.spanInlineMarkBits"`
}

// Span is a run of pages.
type Span struct {
	Start      uint64 `offset:"startAddr"`
	Pages      uint64 `offset:"npages"`
	FreeIndex  uint64 `offset:"freeindex" bytes:"2"`
	Objects    uint64 `offset:"nelems" bytes:"2"`
	AllocBits  uint64 `offset:"allocBits"`
	Class      uint64 `offset:"spanclass" bytes:"1"`
	State      uint64 `offset:"state" bytes:"1"`
	ObjectSize uint64 `offset:"elemsize"`
	Specials   uint64 `offset:"specials"`
	LargeType  uint64 `offset:"largeType"`
	InUse      uint64 `const:"runtime.mSpanInUse"`
}

// Special is a record that a span keeps of one object, such as its sample in the heap profile.
type Special struct {
	Next          uint64 `offset:"special.next"`
	Offset        uint64 `offset:"special.offset"`
	NarrowOffset  uint64 `value:"1" before:"go1.24"`
	Kind          uint64 `offset:"special.kind" bytes:"1"`
	Bucket        uint64 `offset:"b"`
	Finalizer     uint64 `of:"runtime.specialfinalizer" offset:"fn"`
	FinalizedType uint64 `of:"runtime.specialfinalizer" offset:"ot"`
	Cleanup       uint64 `of:"runtime.specialCleanup" offset:"cleanup" bytes:"24"`
	CleanupCall   uint64 `of:"runtime.cleanupFn" offset:"call"`
	CleanupFunc   uint64 `of:"runtime.cleanupFn" offset:"fn"`
	CleanupArg    uint64 `of:"runtime.cleanupFn" offset:"arg"`
	WeakHandle    uint64 `of:"runtime.specialWeakHandle" offset:"handle"`
	KindProfile   uint64 `const:"runtime._KindSpecialProfile"`
	KindFinalizer uint64 `const:"runtime._KindSpecialFinalizer"`
	KindCleanup   uint64 `const:"runtime._KindSpecialCleanup"`
	KindWeak      uint64 `const:"runtime._KindSpecialWeakHandle"`
}

// Queues has the blocks in which finalizers and cleanups wait to be run.
type Queues struct {
	FinalizerLink  uint64 `of:"runtime.finBlock" offset:"alllink"`
	FinalizerCount uint64 `of:"runtime.finBlock" offset:"cnt" bytes:"4"`
	Finalizers     uint64 `of:"runtime.finBlock" offset:"fin" bytes:"4040"`
	FinalizerBlock uint64 `size:"runtime.finBlock"`
	FinalizerFunc  uint64 `of:"runtime.finalizer" offset:"fn"`
	FinalizerArg   uint64 `of:"runtime.finalizer" offset:"arg"`
	FinalizerSize  uint64 `size:"runtime.finalizer"`
	CleanupLink    uint64 `of:"runtime.cleanupBlockHeader" offset:"alllink"`
	CleanupCount   uint64 `of:"runtime.cleanupBlockHeader" offset:"n" bytes:"4"`
	Cleanups       uint64 `of:"runtime.cleanupBlock" offset:"cleanups" bytes:"480"`
	CleanupBlock   uint64 `size:"runtime.cleanupBlock"`
	CleanupSize    uint64 `size:"runtime.cleanupFn"`
}

// Bucket is an allocation site of the heap profile. Its stack follows it.
type Bucket struct {
	Depth uint64 `offset:"nstk"`
	Size  uint64 `size:"runtime.bucket"`
}

// G is a goroutine.
type G struct {
	StackLo   uint64 `offset:"stack.lo"`
	StackHi   uint64 `offset:"stack.hi"`
	SP        uint64 `offset:"sched.sp"`
	PC        uint64 `offset:"sched.pc"`
	BP        uint64 `offset:"sched.bp"`
	Self      uint64 `offset:"sched.g"`
	SyscallSP uint64 `offset:"syscallsp"`
	SyscallPC uint64 `offset:"syscallpc"`
	SyscallBP uint64 `offset:"syscallbp"`
	Status    uint64 `offset:"atomicstatus" bytes:"4"`
	StartPC   uint64 `offset:"startpc"`
	Labels    uint64 `offset:"labels"`
	ID        uint64 `offset:"goid"`
	WaitSince uint64 `offset:"waitsince"`
	Waiting   uint64 `offset:"waiting"`
	SudogLink uint64 `of:"runtime.sudog" offset:"waitlink"`
	SudogChan uint64 `of:"runtime.sudog" offset:"c.maybeTraceablePtr.vu"`
	Defer     uint64 `offset:"_defer"`
	DeferFunc uint64 `of:"runtime._defer" offset:"fn"`
	DeferLink uint64 `of:"runtime._defer" offset:"link"`
	Sudog     Shape  `shape:"runtime.sudog"`
	SudogG    uint64 `of:"runtime.sudog" offset:"g"`
}

// Status has the states of a goroutine. Those from Runnable to Leaked, but for Dead, have a stack.
type Status struct {
	Runnable uint64 `const:"runtime._Grunnable"`
	Running  uint64 `const:"runtime._Grunning"`
	Syscall  uint64 `const:"runtime._Gsyscall"`
	Dead     uint64 `const:"runtime._Gdead"`
	Leaked   uint64 `const:"runtime._Gleaked"`
	ScanBit  uint64 `const:"runtime._Gscan"`
}

// Labels is a goroutine's list of pprof labels.
type Labels struct {
	Array  uint64 `offset:"Set.List.array"`
	Len    uint64 `offset:"Set.List.len"`
	Size   uint64 `size:"internal/runtime/pprof/label.Label"`
	Key    uint64 `of:"internal/runtime/pprof/label.Label" offset:"Key.str"`
	KeyLen uint64 `of:"internal/runtime/pprof/label.Label" offset:"Key.len"`
}

// Type is a type's descriptor, and what follows it for each kind but a struct.
type Type struct {
	Size          uint64 `offset:"Size_"`
	PtrBytes      uint64 `offset:"PtrBytes"`
	Hash          uint64 `offset:"Hash" bytes:"4"`
	Flags         uint64 `offset:"TFlag" bytes:"1"`
	Align         uint64 `offset:"Align_" bytes:"1"`
	FieldAlign    uint64 `offset:"FieldAlign_" bytes:"1"`
	Kind          uint64 `offset:"Kind_" bytes:"1"`
	Name          uint64 `offset:"Str" bytes:"4"`
	End           uint64 `size:"internal/abi.Type"`
	PointerElem   uint64 `of:"internal/abi.PtrType" offset:"Elem"`
	SliceElem     uint64 `of:"internal/abi.SliceType" offset:"Elem"`
	ChanElem      uint64 `of:"internal/abi.ChanType" offset:"Elem"`
	ArrayElem     uint64 `of:"internal/abi.ArrayType" offset:"Elem"`
	ArrayLen      uint64 `of:"internal/abi.ArrayType" offset:"Len"`
	MapGroup      uint64 `of:"internal/abi.MapType" offset:"Group"`
	Methods       uint64 `of:"internal/abi.InterfaceType" offset:"Methods.len"`
	FlagUncommon  uint64 `const:"internal/abi.TFlagUncommon"`
	FlagExtraStar uint64 `const:"internal/abi.TFlagExtraStar"`
	FlagNamed     uint64 `const:"internal/abi.TFlagNamed"`
	FlagDirect    uint64 `const:"internal/abi.TFlagDirectIface"`
	KindFlags     uint64 `value:"0xe0" before:"go1.26"`
	KindDirect    uint64 `value:"0x20" before:"go1.26"`
}

// Struct is the descriptor of a struct type. That of a named one is followed by an UncommonType, and then by its fields.
type Struct struct {
	Package         uint64 `offset:"PkgPath"`
	Fields          uint64 `offset:"Fields.array"`
	FieldCount      uint64 `offset:"Fields.len"`
	End             uint64 `size:"internal/abi.StructType"`
	UncommonPackage uint64 `of:"internal/abi.UncommonType" offset:"PkgPath" bytes:"4"`
	UncommonSize    uint64 `size:"internal/abi.UncommonType"`
}

// Field is a field of a struct type.
type Field struct {
	Name   uint64 `offset:"Name"`
	Type   uint64 `offset:"Typ"`
	Offset uint64 `offset:"Offset"`
	Size   uint64 `size:"internal/abi.StructField"`
}

// Itab is what the first word of an interface with methods points to.
type Itab struct {
	Interface uint64 `offset:"Inter"`
	Type      uint64 `offset:"Type"`
	Hash      uint64 `offset:"Hash" bytes:"4"`
}

// Map is a map's header, and one of its tables.
type Map struct {
	Header      Shape  `shape:"internal/runtime/maps.Map"`
	Used        uint64 `offset:"used"`
	Seed        uint64 `offset:"seed"`
	Directory   uint64 `offset:"dirPtr"`
	Tables      uint64 `offset:"dirLen"`
	Depth       uint64 `offset:"globalDepth" bytes:"1"`
	Shift       uint64 `offset:"globalShift" bytes:"1"`
	Table       Shape  `shape:"internal/runtime/maps.table"`
	TableGroups uint64 `of:"internal/runtime/maps.table" offset:"groups.data"`
	TableSlots  uint64 `const:"internal/runtime/maps.maxTableCapacity"`
	GroupSlots  uint64 `const:"internal/abi.MapGroupSlots"`
}

// Buckets is the rest of the header of a map that is an array of buckets. Map.Directory is the array.
type Buckets struct {
	Flags      uint64 `offset:"flags" bytes:"1"`
	Old        uint64 `offset:"oldbuckets"`
	Moved      uint64 `offset:"nevacuate"`
	Extra      uint64 `offset:"extra"`
	Chained    uint64 `of:"runtime.mapextra" offset:"overflow"`
	OldChained uint64 `of:"runtime.mapextra" offset:"oldoverflow"`
}

// Chan is a channel.
type Chan struct {
	Header   Shape  `shape:"runtime.hchan"`
	Len      uint64 `offset:"qcount"`
	Cap      uint64 `offset:"dataqsiz"`
	Buffer   uint64 `offset:"buf"`
	ElemSize uint64 `offset:"elemsize" bytes:"2"`
	Elem     uint64 `offset:"elemtype"`
	Senders  uint64 `offset:"sendq.first"`
}

// SyncMap is the two kinds of node in the hash trie of a sync.Map. Key and Value are the data words of interfaces.
type SyncMap struct {
	Branch   Shape  `shape:"internal/sync.indirect[go.shape.interface {},go.shape.interface {}]"`
	Children uint64 `of:"internal/sync.indirect[go.shape.interface {},go.shape.interface {}]" offset:"children" bytes:"128"`
	FanOut   uint64 `const:"internal/sync.nChildren"`
	Entry    Shape  `shape:"internal/sync.entry[go.shape.interface {},go.shape.interface {}]"`
	IsEntry  uint64 `offset:"node.isEntry" bytes:"1"`
	Overflow uint64 `offset:"overflow"`
	Key      uint64 `offset:"key.data"`
	Value    uint64 `offset:"value.data"`
}
