// Package ember scores PE files with the EMBER2024 models (Joyce et al., arXiv 2506.05074).
//
// It computes the makers' 2,568 features, their oddities included, since the models
// learnt those too. The models are not part of weir: Pull and Import install them.
package ember

import (
	"github.com/twmb/murmur3"

	"weir/detectors/pe"
)

// Where each group of features begins.
const (
	atGeneral     = 0
	atBytes       = atGeneral + 7
	atByteEntropy = atBytes + 256
	atStrings     = atByteEntropy + 256
	atPatterns    = atStrings + 100
	atHeaders     = atPatterns + patternCount
	atSections    = atHeaders + 74
	atImports     = atSections + 224
	atExports     = atImports + 1282
	atDirectories = atExports + 129
	atRich        = atDirectories + 34
	atSignature   = atRich + 33
	atWarnings    = atSignature + 8

	// FeatureCount is the length of a Vector.
	FeatureCount = atWarnings + warningClasses + 1
)

// Vector is a model's input, in the makers' order.
type Vector [FeatureCount]float32

// sums is a Vector in the making. The makers round each feature once, at the end.
type sums [FeatureCount]float64

// extract returns the features of any file. Those from the headers on are zero unless f, the parsed data, is set.
// Its time grows with the file's size, and its memory is bounded.
func extract(data []byte, f *pe.File) *Vector {
	var x sums
	var overlay []byte
	var marks []int
	if f != nil {
		overlay = f.Overlay()
		marks = boundaries(f, overlay)
	}
	census := takeCensus(data, marks, x[atByteEntropy:atStrings])
	x.general(data, &census.total, f != nil)
	x.strings(data)
	if f != nil {
		x.headers(f)
		x.sections(f, overlay, census)
		x.directories(f)
		x.signatures(f)
		flaws := f.Flaws | x.imports(f) | x.exports(f) | x.rich(f) | f.Audit()
		x.warnings(flaws, &census.total, len(data))
	}
	var v Vector
	for i, sum := range x[:] {
		v[i] = float32(sum)
	}
	return &v
}

func (x *sums) general(data []byte, counts *histogram, isPE bool) {
	x.set(atGeneral, float64(len(data)), entropy(counts[:]), flag(isPE))
	for i, c := range data[:min(len(data), 4)] {
		x[atGeneral+3+i] = float64(c)
	}
	for value, count := range counts {
		x[atBytes+value] = ratio(count, len(data))
	}
}

func (x *sums) set(at int, values ...float64) { copy(x[at:], values) }

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func ratio(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

// hashed is the hash of a name in scikit-learn's feature hashing.
type hashed int32

func hashOf(name string) hashed { return hashed(murmur3.StringSum32(name)) }

func (h hashed) bin(bins int) int { return max(int(h), -int(h)) % bins }

// add adds value to the name's bin, with the hash's sign.
func (h hashed) add(bins []float64, value float64) {
	if h < 0 {
		value = -value
	}
	bins[h.bin(len(bins))] += value
}
