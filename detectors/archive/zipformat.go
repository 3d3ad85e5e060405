package archive

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

// The records of a zip file, from PKWARE's APPNOTE.TXT.
const (
	localMagic      = "PK\x03\x04"
	centralMagic    = "PK\x01\x02"
	descriptorMagic = "PK\x07\x08"
	endMagic        = "PK\x05\x06"
	end64Magic      = "PK\x06\x06"

	localSize, centralSize, endSize, end64Size = 30, 46, 22, 56
	// endSearch is how far from the file's end unzip looks for the end record.
	endSearch = 66_000

	flagEncrypted, flagDescriptor = 1, 8
	methodStored, methodDeflate   = 0, 8
)

var le = binary.LittleEndian

// entry is what one header, local or central, says of a member.
type entry struct {
	name          []byte
	flags, method uint16
	// header is where the local header lies, and size counts compressed bytes.
	header, size int
}

// readLocal returns the local header at an offset, and where the member's data starts.
func readLocal(data []byte, at int) (e entry, start int, ok bool) {
	h := after(data, at)
	if len(h) < localSize || !hasPrefix(h, localMagic) {
		return entry{}, 0, false
	}
	extra := localSize + int(le.Uint16(h[26:]))
	end := extra + int(le.Uint16(h[28:]))
	if end > len(h) {
		return entry{}, 0, false
	}
	values := widen(h[extra:end], le.Uint32(h[22:]), le.Uint32(h[18:]), 0)
	return entry{h[localSize:extra], le.Uint16(h[6:]), le.Uint16(h[8:]), at, values[1]}, at + end, true
}

// widen replaces each of the size, compressed size and offset that is too large for its field by its zip64 value.
func widen(extra []byte, size, compressed, offset uint32) (values [3]int) {
	var wide []byte
	// Real headers have a few fields.
	for fields := 0; fields < 64 && len(extra) >= 4 && wide == nil; fields++ {
		end := min(len(extra), 4+int(le.Uint16(extra[2:])))
		if le.Uint16(extra) == 1 {
			wide = extra[4:end]
		}
		extra = extra[end:]
	}
	for i, value := range [...]uint32{size, compressed, offset} {
		if values[i] = clamp(uint64(value)); value == math.MaxUint32 && len(wide) >= 8 {
			values[i], wide = clamp(le.Uint64(wide)), wide[8:]
		}
	}
	return values
}

// clamp leaves room to add a few hostile numbers.
func clamp(n uint64) int { return int(min(n, math.MaxInt/4)) }

// readDirectory returns up to limit entries of the central directory, in the order of their data.
// Unless it must be last, the end record may be followed by junk or by false end records.
func readDirectory(data []byte, limit int, last bool) []entry {
	const attempts = 8
	var ends []int
	for at := max(0, len(data)-endSearch); ; at++ {
		i := bytes.Index(data[at:], []byte(endMagic))
		if at += i; i < 0 || at+endSize > len(data) {
			break
		}
		if last && at+endSize+int(le.Uint16(data[at+20:])) != len(data) {
			continue
		}
		if start, _ := locateDirectory(data, at); start >= 0 {
			ends = append(ends, at)
		}
	}
	for _, at := range slices.Backward(ends[max(0, len(ends)-attempts):]) {
		start, shift := locateDirectory(data, at)
		if entries := readEntries(data[start:], shift, limit); len(entries) > 0 {
			slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.header, b.header) })
			return entries
		}
	}
	return nil
}

// locateDirectory returns where the directory of an end record starts, or -1,
// and how many bytes stand before the archive that its offsets do not count.
func locateDirectory(data []byte, end int) (start, shift int) {
	const locatorSize = 20
	size, offset := clamp(uint64(le.Uint32(data[end+12:]))), clamp(uint64(le.Uint32(data[end+16:])))
	if at := end - locatorSize - end64Size; at >= 0 && hasPrefix(data[at:], end64Magic) {
		end, size, offset = at, clamp(le.Uint64(data[at+40:])), clamp(le.Uint64(data[at+48:]))
	}
	for _, start := range [...]int{end - size, offset} {
		if start >= 0 && hasPrefix(after(data, start), centralMagic) {
			return start, start - offset
		}
	}
	return -1, 0
}

func readEntries(directory []byte, shift, limit int) (entries []entry) {
	for h := directory; len(entries) < limit && len(h) >= centralSize && hasPrefix(h, centralMagic); {
		extra := centralSize + int(le.Uint16(h[28:]))
		comment := extra + int(le.Uint16(h[30:]))
		if comment > len(h) {
			break
		}
		values := widen(h[extra:comment], le.Uint32(h[24:]), le.Uint32(h[20:]), le.Uint32(h[42:]))
		entries = append(entries, entry{h[centralSize:extra], le.Uint16(h[8:]), le.Uint16(h[10:]), max(0, values[2]+shift), values[1]})
		h = after(h, comment+int(le.Uint16(h[32:])))
	}
	return entries
}

// readDescriptors maps where a member's data starts to its size, for members whose size follows their data.
func readDescriptors(data []byte, limit int) map[int]int {
	sizes := map[int]int{}
	for at := 0; len(sizes) < limit; at++ {
		i := bytes.Index(data[at:], []byte(descriptorMagic))
		if at += i; i < 0 || at+12 > len(data) {
			break
		}
		size := clamp(uint64(le.Uint32(data[at+8:])))
		sizes[at-size] = size
	}
	return sizes
}
