package ember

import "weir/detectors/pe"

// The makers sort pefile's warnings into classes, of which these two are not flaws of the format.
const (
	warningClasses    = 87
	warnCommonByte    = 2
	warnPackerImports = 40
)

// warnings says which flaws raise each class. It covers every class on which the
// all-formats model splits; those left out would only add to the count of classes.
var warnings = [warningClasses]struct {
	flaws pe.Flaws
	about string
}{
	0:                 {pe.EntryOutsideSections, "the entry point is outside all sections"},
	warnCommonByte:    {0, "one byte value fills much of the file"},
	3:                 {pe.CutStructure, "a header or table is cut short"},
	4:                 {pe.ImportTablesMissing, "a library has no import table"},
	6:                 {pe.TooManyDelayImports, "there are too many delayed imports"},
	7:                 {pe.ResourceDataUnmapped, "a resource lies outside the file"},
	8:                 {pe.ExportDirectoryUnmapped, "the export directory lies outside the file"},
	9:                 {pe.StringTableUnmapped, "a string table lies outside the file"},
	11:                {pe.DelayImportsUnreadable, "the delayed imports cannot be read"},
	13:                {pe.ImportDirectoryUnmapped, "the import directory lies outside the file"},
	14:                {pe.ImportNamesUnreadable, "imported names cannot be read"},
	15:                {pe.ImportTableOverruns, "an import table has no end"},
	16:                {pe.ImportTableOverlaps, "an import table points into itself"},
	17:                {pe.ImportTableUnmapped, "an import table lies outside the file"},
	18:                {pe.ResourcesTooDeep, "resources are nested too deeply"},
	19:                {pe.ResourceDirectoryHuge, "a resource directory claims too many entries"},
	20:                {pe.TooManyResources, "there are too many resources"},
	22:                {pe.ResourceNamesOverlap, "resource names overlap"},
	24:                {pe.VersionUnmapped, "the version information lies outside the file"},
	31:                {pe.TooManyImports, "there are too many imports"},
	33:                {pe.UnwindChainShared, "functions share chained unwind data"},
	36:                {pe.UnwindUnreadable, "the unwind data cannot be read"},
	37:                {pe.UnwindChainBroken, "unwind data refer to a function that is not listed"},
	38:                {pe.OddSectionAlignment, "the section alignment is not valid"},
	39:                {pe.OddFileAlignment, "the file alignment is not valid"},
	warnPackerImports: {0, "its few imports serve to find others, as a packer's do"},
	43:                {pe.DebugDirectoryUnmapped, "the debug directory lies outside the file"},
	47:                {pe.LoadConfigUnmapped, "the load configuration lies outside the file"},
	48:                {pe.RelocationsUnmapped, "the relocations lie outside the file"},
	49:                {pe.RelocationBlockHuge, "a block of relocations is too large"},
	50:                {pe.RelocationsOutsideImage, "relocations point outside the image"},
	51:                {pe.ResourceDirectoryUnmapped, "a resource directory lies outside the file"},
	52:                {pe.ResourceDirectoryCut, "a resource directory is cut short"},
	53:                {pe.TLSUnmapped, "the TLS directory lies outside the file"},
	54:                {pe.UnknownMagic, "the optional header is of no known kind"},
	55:                {pe.VersionInvalid, "the version information is not valid"},
	57:                {pe.RelocationsOverlap, "relocations overlap"},
	58:                {pe.EntryOutsideFile, "the entry point is outside the file"},
	60:                {pe.ResourcesExceedFile, "the resources claim more bytes than the file has"},
	62:                {pe.RichHeaderOdd, "the Rich header is not as Microsoft's linker writes it"},
	63:                {pe.ExportAddressesUnreadable, "exported addresses cannot be read"},
	64:                {pe.ExportNamesUnreadable, "exported names cannot be read"},
	66:                {pe.EntryInHeaders, "the entry point is zero or within the headers"},
	67:                {pe.SectionWritableCode, "a section is both writable and executable"},
	68:                {pe.TooManyDirectories, "the header claims too many directories"},
	69:                {pe.SectionHuge, "a section is huge or far away in memory"},
	71:                {pe.SectionHopeless, "the section table is damaged"},
	72:                {pe.TooManyDelayImportErrors, "many delayed imports are damaged"},
	73:                {pe.TooManyImportErrors, "many imports are damaged"},
	74:                {pe.TooManySections, "there are too many sections"},
	75:                {pe.UnwindCodeUnknown, "unwind data hold an unknown operation"},
	76:                {pe.UnwindVersionUnknown, "unwind data are of an unknown version"},
	77:                {pe.BlankSection, "the section table has a blank entry"},
	78:                {pe.SectionTableCut, "the section table is cut short"},
	79:                {pe.SectionStartsPastFile, "a section starts past the end of the file"},
	80:                {pe.SectionMisaligned, "a section is not aligned in the file"},
	81:                {pe.SectionEndsPastFile, "a section ends past the end of the file"},
	84:                {pe.TooManyExportNames, "there are too many exports"},
	85:                {pe.TooManyExportOrdinals | pe.ExportAddressRepeated, "there are too many exports by ordinal"},
	86:                {pe.ExportRepeated, "an export is repeated"},
}

func (x *sums) warnings(flaws pe.Flaws, counts *histogram, size int) {
	raised := x[atWarnings : atWarnings+warningClasses]
	for value, count := range counts {
		if share := ratio(count, size); share > 0.5 || value != 0 && share > 0.15 {
			raised[warnCommonByte] = 1
		}
	}
	for class := range warnings {
		if flaws&warnings[class].flaws != 0 {
			raised[class] = 1
		}
		x[atWarnings+warningClasses] += raised[class]
	}
}
