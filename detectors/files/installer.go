package files

import (
	"bytes"
	"slices"

	"weir/detectors/pe"
)

// Installer is the problem of a program that carries files in a format which is not opened.
const Installer = "archive.installer"

// payloadMarks begin what NSIS, Inno Setup and InstallShield, and self-extracting 7z, RAR and cabinet files, append to their program.
var payloadMarks = []string{
	"\xef\xbe\xad\xdeNullsoftInst", "zlb\x1a", "idska32\x1a", "Inno Setup Setup Data", "InstallShield\x00", "ISSetupStream\x00",
	"7z\xbc\xaf\x27\x1c", "Rar!\x1a\x07", "MSCF\x00\x00\x00\x00",
}

// pyInstallerMark stands near the end, where only a signature may follow.
const pyInstallerMark = "MEI\x0c\x0b\x0a\x0b\x0e"

// isInstaller reports whether a known kind of payload follows the program's image.
func isInstaller(f *pe.File) bool {
	// Padding, settings or a signature may come first.
	const searched = 32 << 10
	overlay := f.Overlay()
	head, tail := overlay[:min(len(overlay), searched)], overlay[max(0, len(overlay)-searched):]
	return bytes.Contains(tail, []byte(pyInstallerMark)) ||
		slices.ContainsFunc(payloadMarks, func(mark string) bool { return bytes.Contains(head, []byte(mark)) })
}
