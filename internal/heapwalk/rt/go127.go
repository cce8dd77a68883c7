//go:build go1.27

package rt

// goVersion is the release that these offsets describe, for 64-bit words.
// Later releases compile this file too, and Supported refuses them.
const goVersion = "go1.27"

// runtime.moduledata. A range is two words; a mask is a count of bits and a pointer.
const (
	moduleHeader, modulePCs, moduleText, moduleNoPtrData = 0, 160, 176, 192
	moduleData, moduleBSS, moduleNoPtrBSS                = 208, 224, 240
	moduleTypes, moduleTypesEnd                          = 296, 312
	moduleDataMask, moduleBSSMask                        = 520, 536
	pcHeaderMagic                                        = 0xfffffff1
)

// The heap's geometry. Objects up to MaxSmall bytes have a bitmap at the end of their page; larger ones have a type.
const (
	PageShift                   = 13
	ArenaShift                  = 26
	arenaBase, arenaCount       = 0xffff800000000000, 1 << 22
	MaxSmall, headerSize        = 512, 8
	bitmapSize, inlineMarksSize = 128, 128
)

// runtime.mspan, special and bucket.
const (
	spanStart, spanPages, spanFreeIndex, spanObjects, spanAllocBits   = 24, 32, 48, 50, 64
	spanClass, spanState, spanObjectSize, spanSpecials, spanLargeType = 98, 99, 104, 128, 152
	spanInUse                                                         = 1
	specialOffset, specialKind, specialBucket, specialProfile         = 8, 16, 24, 4
	bucketDepth, bucketStack                                          = 40, 48
)

// runtime.g, its pprof labels, and sudog.
const (
	gStack, gSP, gPC, gSelf, gBP                            = 0, 56, 64, 72, 96
	gSyscallSP, gSyscallPC, gSyscallBP, gStatus, gStartPC   = 104, 112, 120, 144, 304
	gRunnable, gRunning, gSyscall, gDead, gLeaked, gScanBit = 1, 2, 3, 6, 10, 0x1000
	gLabels, labelSize                                      = 352, 32
	sudogSize                                               = 112
)

// abi.Type, the descriptors that extend it, and abi.ITab.
const (
	typeSize, typePtrBytes, typeHash, typeFlags, typeAlign, typeFieldAlign, typeKind, typeName = 0, 8, 16, 20, 21, 22, 23, 40
	typeEnd, typeElem, arrayLen, mapGroup, interfaceMethods                                    = 48, 48, 64, 64, 64
	structPackage, structFields, structUncommon                                                = 48, 56, 80
	fieldName, fieldType, fieldOffset, fieldSize                                               = 0, 8, 16, 24
	flagUncommon, flagExtraStar, flagNamed, flagDirect                                         = 1, 2, 4, 32
	itabType, itabHash                                                                         = 8, 16
	groupPrefix                                                                                = "map.group["
)

// maps.Map and table, runtime.hchan, and the nodes of a sync.Map. A mask has a bit for each word that is a pointer.
const (
	mapUsed, mapSeed, mapTables, mapDepth, mapShift                = 0, 8, 24, 32, 33
	MapDirectory                                                   = 16
	MapSize, mapMask, groupSlots                                   = 48, 0b100, 8
	tableGroups, tableSize, tableMask                              = 16, 32, 0b100
	chanLen, chanCap, chanBuffer, chanElemSize, chanElem, chanSize = 0, 8, 16, 24, 40, 112
	trieBranchSize, trieBranchMask                                 = 160, 0x7fffc
	trieEntrySize, trieEntryMask                                   = 48, 0b101010
	TrieChildren                                                   = 24
	TrieFanOut                                                     = 16
	TrieOverflow                                                   = 8
	TrieKey                                                        = 24
	TrieValue                                                      = 40
	trieBranchName                                                 = "sync.indirect[interface {},interface {}]"
)
