package pdf

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"weir/detectors/archive"
)

type attachment struct {
	name   string
	stream value
	// passive is set for kinds of file that nothing runs.
	passive bool
}

var (
	programExtensions = strings.Fields("exe dll scr com pif cpl msi bat cmd ps1 vbs vbe jse wsf hta lnk iqy settingcontent-ms")
	// Files of these kinds, and archives, can carry code that weir has no model of.
	activeExtensions = strings.Fields("js htm html xhtml mht svg swf jar iso img chm one url reg slk rtf doc docm xls xlsm ppt pptm")
	activeStarts     = []string{"\xd0\xcf\x11\xe0", `{\rt`, "FWS", "CWS", "ZWS", "#!"}
)

// extension is taken as Windows does, which ends a name at a zero byte and drops dots and spaces before that.
func extension(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	name = strings.TrimRight(name, ". ")
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return strings.ToLower(name[dot+1:])
	}
	return ""
}

func (d *Document) findAttachment(spec, streams value) {
	name := d.fileName(spec)
	d.reach(streams, map[*byte]bool{}, []string{"F", "UF", "DOS", "Unix", "Mac"}, func(v value) { d.addAttachment(name, v) })
}

func (d *Document) addAttachment(name string, stream value) {
	if !stream.isStream() || d.locked {
		return
	}
	if slices.Contains(programExtensions, extension(name)) {
		d.report(EmbeddedExecutable, "attachment "+name, true)
	}
	if stream.owner.attached {
		return
	}
	stream.owner.attached = true
	head, err := d.readAll(d.open(stream), headSize)
	kind := programKind(head)
	if kind != "" {
		d.report(EmbeddedExecutable, kind+" program in attachment "+cmp.Or(name, "with no name"), true)
	}
	active := kind != "" || archive.Begins(head) || err != nil ||
		slices.ContainsFunc(activeStarts, func(start string) bool { return hasPrefix(head, start) }) ||
		slices.Contains(activeExtensions, extension(name)) || slices.Contains(programExtensions, extension(name))
	d.content.attachments = append(d.content.attachments, attachment{name, stream, !active})
}

func programKind(head []byte) string {
	switch {
	case hasPrefix(head, "MZ") && len(head) >= 64:
		// Text can start with these letters, but has no small number where the header's offset stands.
		if binary.LittleEndian.Uint32(head[60:]) < 1<<24 {
			return "Windows"
		}
	case hasPrefix(head, "\x7fELF"):
		return "ELF"
	case hasPrefix(head, "\xcf\xfa\xed\xfe"), hasPrefix(head, "\xce\xfa\xed\xfe"):
		return "Mach-O"
	}
	return ""
}

// Attachments shows visit each embedded file, those of earlier revisions too, and charges them to the budget.
func (d *Document) Attachments(budget *archive.Budget, visit archive.Visitor) {
	for _, a := range d.content.attachments {
		content := d.open(a.stream)
		admitted := budget.Offer(a.name, content, visit)
		if content.Close(); !admitted {
			return
		}
	}
}
