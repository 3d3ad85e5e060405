package packet_test

import (
	"bytes"
	"slices"
	"testing"

	"weir/reassembly/oddity"
	"weir/reassembly/packet"
	"weir/reassembly/synth"
)

func TestRepeatedFragmentIsReportedOnlyIfItDiffers(t *testing.T) {
	d, piece := newDecoder(1<<20), make([]byte, 1200)
	for _, want := range [][]oddity.Name{nil, nil, {oddity.FragmentOverlap}} {
		piece[1100] = byte(len(want))
		if d.decode(packet.LinkEthernet, synth.Fragment(low4, high4, 1, 8, piece, true)); !slices.Equal(d.odd, want) {
			t.Fatalf("got %v, want %v", d.odd, want)
		}
	}
}

// FuzzFragments compares the joining of fragments with an array in which the first copy of each byte stays.
// Three bytes of the script give a fragment's offset, its length, and whether it is the last.
func FuzzFragments(f *testing.F) {
	f.Add([]byte{1, 16, 0, 3, 5, 1}, false)
	f.Add([]byte{4, 9, 1, 2, 24, 0, 2, 8, 0, 0, 30, 0}, true)
	f.Add([]byte{5, 8, 0, 2, 3, 1, 6, 1, 1, 1, 8, 0}, false)
	f.Add([]byte{60, 255, 0, 1, 255, 0, 90, 4, 1, 30, 255, 0}, true)
	f.Fuzz(func(t *testing.T, script []byte, six bool) {
		const tcpHeader = 20
		src, dst, d := low4, high4, newDecoder(1<<20)
		header := tcpFrame(src, dst, "abcd")[ethernetHeader+20:]
		if six {
			src, dst = low6, high6
		}
		d.decode(packet.LinkEthernet, synth.Fragment(src, dst, 1, 0, header, true))
		want, size := slices.Concat(header, make([]byte, 1100)), 0
		filled := slices.Concat(bytes.Repeat([]byte{1}, len(header)), make([]byte, 1100))
		for i := 0; i+3 <= len(script); i += 3 {
			offset, length, last := len(header)+int(script[i]%96)*8-8, 1+int(script[i+1]), script[i+2]%2 == 1
			if !last {
				length = (length + 7) / 8 * 8
			} else if offset += 8; size == 0 {
				size = offset + length
			}
			piece := bytes.Repeat([]byte{byte(i)}, length)
			if offset+length != size {
				length = length / 8 * 8
			}
			for at := offset; at < offset+length; at++ {
				if filled[at] == 0 {
					want[at], filled[at] = byte(i), 1
				}
			}
			p, joined := d.decode(packet.LinkEthernet, synth.Fragment(src, dst, 1, offset, piece, !last))
			if whole := size > 0 && !slices.Contains(filled[:size], 0); joined != whole || joined && !bytes.Equal(p.Payload, want[tcpHeader:size]) {
				t.Fatalf("fragment %d: joined %v, whole %v, got %v", i/3, joined, whole, p.Payload)
			} else if joined {
				return
			}
		}
	})
}
