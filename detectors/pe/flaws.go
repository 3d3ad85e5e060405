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

	// Flaws of the other tables.

	RichHeaderOdd
	RelocationsUnmapped
	RelocationsOutsideImage
	RelocationBlockHuge
	RelocationsOverlap
	ResourceDirectoryUnmapped
	ResourceDirectoryCut
	ResourceDirectoryHuge
	ResourceEntryUnreadable
	ResourceDataUnmapped
	TooManyResources
	UnwindVersionUnknown
	UnwindChainBroken
	DebugDirectoryUnmapped
	TLSUnmapped
	LoadConfigUnmapped
)

func (f *Flaws) add(flaw Flaws, present bool) {
	if present {
		*f |= flaw
	}
}
