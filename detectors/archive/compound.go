package archive

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"unicode/utf16"
)

// sectors is one of the two spaces of an OLE compound file, which is described in [MS-CFB].
type sectors struct {
	// at returns nothing for a sector that the file lacks.
	at func(number uint32) []byte
	// links returns the 4 bytes with the number of the sector that follows.
	links func(number uint32) []byte
}

// firstSpecial and the numbers above it stand for no sector.
const firstSpecial = 0xfffffffa

func (s sectors) next(number uint32) uint32 {
	if link := s.links(number); len(link) == 4 {
		return le.Uint32(link)
	}
	return firstSpecial
}

// chain lists sectors up to the end or a loop, and reports whether it was the end.
func (s sectors) chain(number uint32) (pieces [][]byte, whole bool) {
	for seen := map[uint32]bool{}; !seen[number] && len(s.at(number)) > 0; number = s.next(number) {
		seen[number], pieces = true, append(pieces, s.at(number))
	}
	return pieces, number >= firstSpecial
}

// records reads pieces of a size as one table, whose records have a width.
func records(pieces [][]byte, size, width int) func(uint32) []byte {
	return func(number uint32) []byte {
		at := int(number) * width
		if at/size >= len(pieces) {
			return nil
		}
		record := after(pieces[at/size], at%size)
		return record[:min(width, len(record))]
	}
}

// walkCompound offers the streams of an MSI package, a mail of Outlook's or an old Office file.
// It goes by the directory's entries and not by its tree, so it also finds those that are unlinked.
func walkCompound(data []byte, b *Budget, visit Visitor) {
	const headerSize, entrySize, smallSector, leastLarge, kindStream = 512, 128, 64, 4096, 2
	if len(data) < headerSize || data[30] != 9 && data[30] != 12 {
		b.skip(Damaged)
		return
	}
	size := 1 << data[30]
	large := sectors{at: records([][]byte{after(data, size)}, len(data), size)}
	large.links = records(allocationTable(data, large, size), size, 4)
	directory, whole := large.chain(le.Uint32(data[48:]))
	entries := records(directory, size, entrySize)
	if !whole || len(entries(0)) < entrySize {
		b.skip(Damaged)
	}
	if len(entries(0)) < entrySize {
		return
	}
	smallData, _ := large.chain(le.Uint32(entries(0)[116:]))
	smallLinks, _ := large.chain(le.Uint32(data[60:]))
	small := sectors{records(smallData, size, smallSector), records(smallLinks, size, 4)}
	for i := uint32(1); len(entries(i)) == entrySize; i++ {
		entry := entries(i)
		content := &chainReader{in: large, next: le.Uint32(entry[116:]), left: min(int(le.Uint32(entry[120:])), len(data))}
		if content.left < leastLarge {
			content.in = small
		}
		if entry[66] == kindStream && !offerStream(streamName(entry), content, b, visit) {
			return
		}
	}
}

// allocationTable returns the sectors that hold the links. The header lists the first, and a chain the rest.
func allocationTable(data []byte, large sectors, size int) (table [][]byte) {
	most := len(data)/size/(size/4) + 1
	for list, more := data[76:512], le.Uint32(data[68:]); ; {
		for number := range slices.Chunk(list, 4) {
			table = append(table, large.at(le.Uint32(number)))
		}
		if list = large.at(more); len(list) < size || len(table) >= most {
			return table
		}
		list, more = list[:size-4], le.Uint32(list[size-4:])
	}
}

func streamName(entry []byte) string {
	// MSI packs one or two of these letters into a character.
	const letters, pairs, singles = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz._!", 0x3800, 0x4800
	var name []uint16
	for at := 0; at < 64 && le.Uint16(entry[at:]) != 0; at += 2 {
		switch c := le.Uint16(entry[at:]); {
		case pairs <= c && c < singles:
			name = append(name, uint16(letters[(c-pairs)%64]), uint16(letters[(c-pairs)/64]))
		case singles <= c && c <= singles+64:
			name = append(name, uint16(letters[c-singles]))
		default:
			name = append(name, c)
		}
	}
	return string(utf16.Decode(name))
}

func offerStream(name string, content io.Reader, b *Budget, visit Visitor) bool {
	if name == "EncryptedPackage" {
		b.skip(Encrypted)
		return true
	}
	if bytes.EqualFold([]byte(name), []byte("\x01Ole10Native")) {
		buffered := bufio.NewReader(content)
		head, _ := buffered.Peek(buffered.Size())
		content = buffered
		if label, start, size, ok := packagedFile(head); ok {
			_, _ = buffered.Discard(start) // it has been buffered
			name, content = label, io.LimitReader(buffered, size)
		}
	}
	return b.Offer(name, content, visit)
}

// packagedFile reads what stands before a file that was dragged into an Office document.
func packagedFile(head []byte) (label string, start int, size int64, ok bool) {
	end := []byte{0}
	name, rest, _ := bytes.Cut(after(head, 6), end)
	_, rest, _ = bytes.Cut(rest, end)
	if len(rest) < 8 || le.Uint32(rest) != 3<<16 {
		return "", 0, 0, false
	}
	if rest = after(rest, 8+int(le.Uint32(rest[4:]))); len(rest) < 4 {
		return "", 0, 0, false
	}
	return string(name), len(head) - len(rest) + 4, int64(le.Uint32(rest)), true
}

// chainReader reads one stream.
type chainReader struct {
	in   sectors
	next uint32
	left int
	rest []byte
}

func (r *chainReader) Read(p []byte) (n int, _ error) {
	for n < len(p) && r.left > 0 {
		if len(r.rest) == 0 {
			if r.rest, r.next = r.in.at(r.next), r.in.next(r.next); len(r.rest) == 0 {
				return n, Damaged
			}
		}
		copied := copy(p[n:], r.rest[:min(len(r.rest), r.left)])
		n, r.rest, r.left = n+copied, r.rest[copied:], r.left-copied
	}
	if r.left == 0 {
		return n, io.EOF
	}
	return n, nil
}
