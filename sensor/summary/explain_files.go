package summary

import (
	"weir/detectors/fields"
	"weir/detectors/files"
	"weir/detectors/host"
	"weir/detectors/judge"
	"weir/reassembly/oddity"
)

func init() { learn(detectorMeanings) }

var detectorMeanings = map[oddity.Name]meaning{
	fields.LimitDepth: lost("requests with a value nested or escaped too deeply"),

	host.Crashed:     lost("subjects that made a detector crash"),
	host.Timeout:     lost("subjects that made a detector hang"),
	host.Errored:     lost("subjects that a detector answered with an error"),
	host.BadFinding:  lost("subjects on which a detector broke its contract"),
	host.Unavailable: lost("subjects that came while a detector was down"),
	host.Cancelled:   lost("subjects whose verdict was not awaited"),

	judge.ReviewShed:   odd("subjects that the first model judged alone, as the sensor was behind"),
	judge.FileShed:     lost("files that only hash lists judged, as the sensor was behind"),
	judge.DetectorShed: lost("subjects that no detector judged, as the sensor was behind"),

	judge.TooDeep:          lost("archives nested more than 8 deep"),
	judge.TooLarge:         lost("archives that unpack past the limit on size or ratio"),
	judge.TooMany:          lost("archives with more than 100,000 members"),
	judge.Unopened:         lost("archives in a form that is not opened, such as 7z, RAR, disk images, the cabinet in an MSI package, or a format missing from detectors.files.open"),
	judge.TooCostly:        lost("archives whose members together take more work than the limit allows"),
	files.Installer:        lost("installers, whose program is judged but not the files that they carry"),
	files.TooMuchCode:      lost("programs with more than the 16 MiB of code that an opcode model reads"),
	judge.NoRoom:           lost("archives whose members did not fit on the disk"),
	files.ArchiveEncrypted: lost("archives with members that need a password"),
	files.ArchiveDamaged:   lost("archives that could be read only in part"),
	files.PDFEncrypted:     lost("PDF files that need a password"),
	files.PDFOverLimit:     lost("PDF files that take more work than the limit allows"),
	files.PDFUndecodable:   lost("PDF files with streams that cannot be decoded"),
	files.PDFDamaged:       lost("PDF files whose structure cannot be found"),
	files.PartMissing:      lost("files with a part missing, whose high score may come from that"),
}
