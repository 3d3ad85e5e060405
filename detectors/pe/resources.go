package pe

import (
	"bytes"
	"slices"
)

const (
	resourceHeaderSize = 16
	resourceEntrySize  = 8
	resourceDataSize   = 16
	// resourceOffset marks a name that is text, and a target that is a directory.
	resourceOffset = 1 << 31

	maxResourceDepth     = 32
	maxDirectoryEntries  = 4096
	maxResources         = 1 << 15
	resourceStringTable  = 6
	resourceVersion      = 16
	versionKey           = "V\x00S\x00_\x00V\x00E\x00R\x00S\x00I\x00O\x00N\x00_\x00I\x00N\x00F\x00O\x00\x00\x00"
	versionKeyOffset     = 6
	resourceLanguageTier = 3
)

type resourceWalk struct {
	*File
	root uint32
	// path holds the directories from the root down, and kind the entry taken at the root.
	path          []uint32
	kind          uint32
	entries, size int
	flaws         Flaws
}

func (f *File) auditResources() Flaws {
	w := resourceWalk{File: f, root: f.Directory(DirResource).VirtualAddress}
	if w.root != 0 {
		w.directory(w.root)
	}
	return w.flaws
}

// directory walks the tree at rva, and says whether its own header was credible.
func (w *resourceWalk) directory(rva uint32) bool {
	if len(w.path) > maxResourceDepth {
		w.flaws |= ResourcesTooDeep
		return false
	}
	header, flaw := w.structure(rva, resourceHeaderSize, ResourceDirectoryUnmapped)
	if header == nil {
		w.flaws |= flaw
		w.flaws.add(ResourceDirectoryCut, flaw == CutStructure)
		return false
	}
	count := int(le.Uint16(header[12:])) + int(le.Uint16(header[14:]))
	if count > maxDirectoryEntries {
		w.flaws |= ResourceDirectoryHuge
		return false
	}
	if w.entries += count; w.entries > maxResources {
		w.flaws |= TooManyResources
		return false
	}
	w.path = append(w.path, rva)
	w.list(rva+resourceHeaderSize, count)
	w.path = w.path[:len(w.path)-1]
	return true
}

// list walks a directory's entries, up to the first that is damaged.
func (w *resourceWalk) list(rva uint32, count int) {
	var nameStart, nameEnd uint32
	for i := range count {
		w.flaws.add(ResourcesExceedFile, w.size > len(w.Data))
		entry, flaw := w.structure(rva+uint32(i*resourceEntrySize), resourceEntrySize, 0)
		if w.flaws |= flaw; entry == nil {
			return
		}
		name, target := le.Uint32(entry), le.Uint32(entry[4:])
		if len(w.path) == 1 {
			w.kind = name
		}
		if name&resourceOffset != 0 {
			start := w.root + name&^resourceOffset
			if nameStart < start && start <= nameEnd {
				w.flaws |= ResourceNamesOverlap
				return
			}
			text := fields{rest: w.At(start)}
			nameStart, nameEnd = start, start+uint32(text.u16())
		}
		at := w.root + target&^resourceOffset
		if target&resourceOffset == 0 && !w.data(at) || target&resourceOffset != 0 && (slices.Contains(w.path, at) || !w.directory(at)) {
			return
		}
	}
}

func (w *resourceWalk) data(rva uint32) bool {
	entry, flaw := w.structure(rva, resourceDataSize, ResourceDataUnmapped)
	if w.flaws |= flaw; entry == nil {
		return false
	}
	at, size := le.Uint32(entry), int(le.Uint32(entry[4:]))
	w.size += size
	offset, mapped := w.Offset(at)
	switch {
	case len(w.path) != resourceLanguageTier:
	case w.kind == resourceStringTable:
		w.flaws.add(StringTableUnmapped, !mapped)
	case w.kind != resourceVersion:
	case !mapped:
		w.flaws |= VersionUnmapped
	case min(size, len(w.Data)-offset) < versionKeyOffset:
		w.flaws |= CutStructure
	default:
		w.flaws.add(VersionInvalid, !bytes.HasPrefix(w.At(at+versionKeyOffset), []byte(versionKey)))
	}
	return true
}
