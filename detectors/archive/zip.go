package archive

import (
	"bytes"
	"io"
)

var zipMethods = map[uint16]format{9: formatDeflate64, 12: formatBzip2, 93: formatZstd, 95: formatXz}

// zipWalk reads a zip both ways that unzippers do: by its central directory, and from one local header
// to the next. Where the two disagree, the visitor sees both versions.
type zipWalk struct {
	data   []byte
	budget *Budget
	visit  Visitor
	// covered is the end of the data that has been accounted for.
	covered     int
	descriptors map[int]int
	spent       bool
}

func walkZip(data []byte, directory []entry, b *Budget, visit Visitor) {
	z := zipWalk{data: data, budget: b, visit: visit}
	if len(directory) == 0 {
		b.skip(Damaged)
	} else if len(directory) > b.limits.Members {
		b.skip(TooMany)
	}
	for i, listed := range directory {
		if i > 0 && sameContent(listed, directory[i-1]) {
			continue
		}
		if z.scan(listed.header); z.spent {
			return
		}
		local, start, ok := readLocal(data, listed.header)
		if !ok {
			b.skip(Damaged)
			continue
		}
		if local.flags&flagDescriptor != 0 {
			local.size = listed.size
		}
		z.offer(listed, start)
		if !sameContent(local, listed) {
			z.offer(local, start)
		}
		z.covered = max(z.covered, start+min(listed.size, local.size))
	}
	z.scan(len(data))
}

// sameContent reports whether two entries unpack alike. Compressed data marks its own end.
func sameContent(a, b entry) bool {
	return a.header == b.header && a.method == b.method && a.flags&flagEncrypted == b.flags&flagEncrypted &&
		(a.size == b.size || a.method != methodStored && a.size > 0 && b.size > 0)
}

// scan offers the members before end that the directory does not list.
func (z *zipWalk) scan(end int) {
	for end = min(end, len(z.data)); z.covered < end && !z.spent; {
		i := bytes.Index(z.data[z.covered:end], []byte(localMagic))
		if i < 0 {
			z.covered = end
			return
		}
		local, start, ok := readLocal(z.data, z.covered+i)
		if !ok || !plausible(local) {
			z.covered += i + len(localMagic)
			continue
		}
		z.covered = start + local.size
		if local.flags&flagDescriptor != 0 {
			if z.descriptors == nil {
				z.descriptors = readDescriptors(z.data, z.budget.limits.Members)
			}
			size, known := z.descriptors[start]
			if local.size, z.covered = size, start+size; !known {
				local.size = len(z.data) - start + 1
			}
		}
		z.offer(local, start)
	}
}

// plausible tells a local header from the magic number in the code of a self-extractor.
func plausible(e entry) bool {
	const highestMethod = 99
	return e.header == 0 || e.method <= highestMethod && len(e.name) > 0 && bytes.IndexByte(e.name, 0) < 0
}

func (z *zipWalk) offer(e entry, start int) {
	name, rest, b := string(e.name), z.data[start:], z.budget
	end := io.EOF
	if e.size > len(rest) {
		end = Damaged
	}
	admitted := true
	switch {
	case e.size == 0 && (e.method == methodStored || hasPrefix(rest, "PK")):
	case e.flags&flagEncrypted != 0:
		b.skip(Encrypted)
	case e.method == methodStored:
		admitted = b.offerStored(name, rest[:min(e.size, len(rest))], end, z.visit)
	case e.method == methodDeflate:
		content := Inflate(rest, b.spend)
		admitted = b.Offer(name, content, z.visit)
		// Input is charged too, or overlapping members of empty blocks would be read for ever.
		b.spend(content.Used())
		content.Close()
	default:
		admitted = z.offerRare(name, zipMethods[e.method], rest[:min(e.size, len(rest))])
	}
	z.spent = z.spent || !admitted
}

func (z *zipWalk) offerRare(name string, kind format, data []byte) bool {
	// Their decoders set aside megabytes for the smallest member.
	const setUp = 64 << 10
	content, err := decompress(kind, data, z.budget)
	if err != nil {
		z.budget.fail(err)
		return true
	}
	defer content.Close()
	z.budget.spend(len(data) + setUp)
	return z.budget.Offer(name, &sticky{from: content}, z.visit)
}
