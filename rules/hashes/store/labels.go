package store

import (
	"errors"
	"math"
)

// sharedLabels bounds the memory spent on storing a repeated label once. Malware families repeat
// and are few; file names are many and do not.
const sharedLabels = 1 << 16

type labels []byte

// at returns the label at offset, or nothing if the offset is out of bounds.
func (l labels) at(offset uint32) []byte {
	start := int(offset) + 1
	if start > len(l) || start+int(l[offset]) > len(l) {
		return nil
	}
	return l[start : start+int(l[offset])]
}

type labelWriter struct {
	labels
	offsets map[string]uint32
}

// add stores at most 255 bytes of label and returns their offset.
func (w *labelWriter) add(label []byte) (uint32, error) {
	if len(label) == 0 {
		return 0, nil
	}
	label = label[:min(len(label), math.MaxUint8)]
	if offset, ok := w.offsets[string(label)]; ok {
		return offset, nil
	}
	if w.offsets == nil {
		w.labels, w.offsets = labels{0}, map[string]uint32{}
	}
	if len(w.labels)+len(label) >= math.MaxUint32 {
		return 0, errors.New("the labels take more than 4 GiB")
	}
	if len(w.offsets) == sharedLabels {
		clear(w.offsets)
	}
	offset := uint32(len(w.labels))
	w.labels = append(append(w.labels, byte(len(label))), label...)
	w.offsets[string(label)] = offset
	return offset, nil
}
