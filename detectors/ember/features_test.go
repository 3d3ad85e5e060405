package ember

import (
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"weir/detectors/pe"
	"weir/detectors/pe/petest"
)

func featuresOf(data []byte) *Vector {
	f, _ := pe.Parse(data)
	return extract(data, f)
}

// sample has something for every group of features.
func sample() petest.Image {
	return petest.Image{
		Is64: true, DLL: true,
		Sections: []petest.Section{
			{Name: "UPX0", Characteristics: petest.Code | pe.SectionWrite, Data: patchwork(rand.New(rand.NewPCG(3, 3)), 3000)},
			{Name: "\xff", Characteristics: petest.Writable | 0x300000, Data: []byte("see http://a.example\x00CreateMutex"), VirtualSize: 64},
		},
		Imports: []pe.Library{
			{Name: "KERNEL32.dll", Imports: []pe.Import{{Name: "Sleep"}}},
			{Name: "KERNEL32.dll", Imports: []pe.Import{{Name: "LoadLibraryA"}, {Name: "GetProcAddress"}}},
			{Name: "WS2_32.dll", Imports: []pe.Import{{Ordinal: 23}, {Ordinal: 999}}},
			{Name: "Other.dll", Imports: []pe.Import{{Ordinal: 5}}},
		},
		Exports:     []pe.Export{{Name: "Start", RVA: petest.FirstRVA}, {RVA: petest.FirstRVA + 1}},
		Relocations: []uint32{petest.FirstRVA + 8},
		Rich:        []pe.RichEntry{{Tool: 0x1047809, Count: 7}},
		Overlay:     []byte("appended"),
		Signature:   []byte(twoSignatures),
	}
}

// The values are those that pefile and scikit-learn's hashing give for the same file.
func TestFeaturesOfAKnownFile(t *testing.T) {
	x := featuresOf(sample().Build())
	want := map[int]float32{
		770: 3, 772: 1, 773: 1, 774: 2, 775: 4.9749556, 777: 0.54545456, 779: 8, 781: 512, 795: -2560, 831: 64, 845: -2524,
		881: 0.55456066, 895: -0.30607587, 931: -1, 934: -1, 935: 1, 940: -1, 943: -1, 945: -1, 948: -1, 950: -1, 955: -1, 956: 1,
		958: -2, 959: 2, 963: 1, 967: -1, 969: -1, 974: -1, 975: -1, 979: 1, 980: -1, 985: -1, 991: 512, 992: 0.09090909,
		993: 4.9749556, 994: 5, 995: 3, 1007: 1, 1047: 1, 1113: 1, 1489: 1, 1650: 1, 1727: 1, 1891: 1, 1994: 1, 2276: 128,
		2366: -1, 2379: 1, 2405: 40, 2406: 12712, 2407: 100, 2408: 12560, 2413: 504, 2414: 5128, 2415: 12, 2416: 12752, 2437: 1,
		2439: 1, 2450: 7, 2482: 1, 2520: 1, 2547: 1, 2567: 3,
	}
	for i := atSections; i < FeatureCount; i++ {
		if !near(float64(x[i]), float64(want[i])) && (i < atSignature || i >= atWarnings) {
			t.Errorf("feature %d is %v, want %v", i, x[i], want[i])
		}
	}
	for i, want := range map[int]float32{2: 1, 3: 'M', 696: 1.7e9, 697: 3, 701: 32, 702: 3, 722: 0x140000000, 739: 1, 742: 0, 743: 1, 753: 0x5a4d, 769: 160} {
		if x[i] != want {
			t.Errorf("feature %d is %v, want %v", i, x[i], want)
		}
	}
}

func TestOtherFilesHaveOnlyContentFeatures(t *testing.T) {
	x := featuresOf([]byte("%PDF-1.7\n/URI (https://a.example)"))
	if x[0] != 33 || x[2] != 0 || x[atStrings] != 2 || slices.Max(x[atHeaders:]) != 0 {
		t.Errorf("%v", x)
	}
}

func FuzzExtract(f *testing.F) {
	f.Add(sample().Build())
	f.Add(petest.Image{Signature: []byte(twoSignatures)}.Build())
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		for i, value := range featuresOf(data) {
			if math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
				t.Fatalf("feature %d is %v", i, value)
			}
		}
	})
}

func benchmarkExtract(b *testing.B, files ...[]byte) {
	b.Helper()
	b.SetBytes(int64(len(slices.Concat(files...))))
	for b.Loop() {
		for _, data := range files {
			featuresOf(data)
		}
	}
}

// BenchmarkExtract takes its own machine code and strings for a program's.
func BenchmarkExtract(b *testing.B) {
	program, err := os.ReadFile(os.Args[0])
	if err != nil {
		b.Fatal(err)
	}
	image := sample()
	image.Sections[0].Data = program
	benchmarkExtract(b, image.Build())
}
