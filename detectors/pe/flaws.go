package pe

// Flaws is a set of ways in which a file departs from the format or from custom.
// Benign files have some too.
type Flaws uint64

// Flaws of the headers and the section table.
const (
	// CutStructure: the file or a section ends inside a header or a directory's entry.
	CutStructure Flaws = 1 << iota
	UnknownMagic
	TooManyDirectories
	OddFileAlignment
	OddSectionAlignment
	EntryInHeaders
	EntryOutsideSections
	EntryOutsideFile
	TooManySections
	BlankSection
	SectionTableCut
	SectionEndsPastFile
	SectionStartsPastFile
	SectionMisaligned
	// SectionHuge: its size or address in memory is over 256 MiB.
	SectionHuge
	// SectionHopeless: it has three flaws, and ends the table.
	SectionHopeless
	SectionWritableCode

	// Flaws of the imports.

	ImportDirectoryUnmapped
	ImportTablesMissing
	ImportTableUnmapped
	ImportTableOverruns
	ImportTableOverlaps
	ImportNamesUnreadable
	TooManyImports
	TooManyImportErrors
	DelayImportsUnreadable
	TooManyDelayImports
	TooManyDelayImportErrors

	// Flaws of the exports.

	ExportDirectoryUnmapped
	ExportNamesUnreadable
	ExportAddressesUnreadable
	ExportRepeated
	TooManyExportNames
	TooManyExportOrdinals
	ExportAddressRepeated

	// The flaw of the Rich header.

	RichHeaderOdd

	// Flaws that Audit finds.

	RelocationsUnmapped
	RelocationsOutsideImage
	RelocationBlockHuge
	RelocationsOverlap
	ResourceDirectoryUnmapped
	ResourceDirectoryCut
	ResourceDirectoryHuge
	ResourceDataUnmapped
	ResourceNamesOverlap
	ResourcesTooDeep
	ResourcesExceedFile
	TooManyResources
	StringTableUnmapped
	VersionUnmapped
	VersionInvalid
	UnwindUnreadable
	UnwindVersionUnknown
	UnwindCodeUnknown
	UnwindChainBroken
	UnwindChainShared
	DebugDirectoryUnmapped
	TLSUnmapped
	LoadConfigUnmapped
)

func (f *Flaws) add(flaw Flaws, present bool) {
	if present {
		*f |= flaw
	}
}
