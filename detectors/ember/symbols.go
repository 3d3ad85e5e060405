package ember

import (
	"cmp"
	_ "embed"
	"strconv"
	"strings"
	"sync"

	"weir/detectors/pe"
)

const (
	atLibraries = atImports + 2
	atFunctions = atLibraries + 256
)

//go:embed ordinals.txt
var ordinalsText string

// ordinalNames maps a library's name in lower case, and an ordinal, to the function's name.
var ordinalNames = sync.OnceValue(func() map[string]map[int]string {
	libraries := map[string]map[int]string{}
	for line := range strings.Lines(ordinalsText) {
		words := strings.Fields(line)
		first, err := strconv.Atoi(words[1])
		if err != nil { // a comment
			continue
		}
		if libraries[words[0]] == nil {
			libraries[words[0]] = map[int]string{}
		}
		for i, name := range words[2:] {
			libraries[words[0]][first+i] = name
		}
	}
	return libraries
})

func importName(library string, known map[int]string, function pe.Import) string {
	switch ordinal := int(function.Ordinal); {
	case function.Name != "":
		return function.Name
	case known != nil:
		return cmp.Or(known[ordinal], "ord"+strconv.Itoa(ordinal))
	default:
		return library + ":ordinal" + strconv.Itoa(ordinal)
	}
}

func (x *sums) imports(f *pe.File) pe.Flaws {
	libraries, flaws := f.Imports()
	// Of descriptors with the very same name, the makers keep the last.
	last, distinct := make(map[string]int, len(libraries)), make(map[string]bool, len(libraries))
	for i, library := range libraries {
		last[library.Name] = i
	}
	for _, i := range last {
		library := libraries[i]
		name := strings.ToLower(library.Name)
		distinct[name] = true
		x[atImports] += float64(len(library.Imports))
		known := ordinalNames()[name]
		for _, function := range library.Imports {
			x[atFunctions+hashOf(name+":"+importName(library.Name, known, function)).bin(atExports-atFunctions)]++
		}
	}
	x[atImports+1] = float64(len(distinct))
	for name := range distinct {
		x[atLibraries+hashOf(name).bin(atFunctions-atLibraries)]++
	}
	x[atWarnings+warnPackerImports] = flag(likePacker(libraries))
	_, delayFlaws := f.DelayImports()
	return flaws | delayFlaws
}

// likePacker says whether the imports are few, and two of them serve to find others.
func likePacker(libraries []pe.Library) bool {
	total, finders := 0, 0
	for _, library := range libraries {
		total += len(library.Imports)
		for _, function := range library.Imports {
			if strings.HasPrefix(function.Name, "LoadLibrary") || strings.HasPrefix(function.Name, "GetProcAddress") {
				finders++
			}
		}
	}
	return finders == 2 && total < 20
}

func (x *sums) exports(f *pe.File) pe.Flaws {
	exports, flaws := f.Exports()
	bins := x[atExports+1 : atDirectories]
	for _, export := range exports {
		// The makers record the number of bins, not of exports.
		x[atExports] = float64(len(bins))
		name := export.Name
		if name == "" {
			name = "ordinal" + strconv.Itoa(int(export.Ordinal))
		}
		hashOf(name).add(bins, 1)
	}
	return flaws
}
