package layout

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

const apiFile = "testdata/compat/api.txt"

// Callers pass on the types of these packages, and never look into them.
var opaque = []string{internal + "/task", internal + "/job"}

// onlyPromised names the whole promise of a package whose other names serve agentflow's own commands.
var onlyPromised = map[string][]string{module + "/assets": {"Digest", "Sum"}}

// TestPublicAPI holds the Go promise of docs/reference/compatibility.md. Under -rewrite
// it adds lines to the listing, and never takes one out.
func TestPublicAPI(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testenv.ModuleRoot(), apiFile))
	if err != nil {
		t.Fatal(err)
	}
	stored, today := slices.Collect(strings.Lines(string(text))), listAPI(publicPackages(t)...)
	if lost := today.lacks(stored); len(lost) > 0 {
		t.Fatalf("programs may rely on these, which are gone or have changed:\n%s", strings.Join(lost, ""))
	}
	testenv.Generated(t, apiFile, []byte(strings.Join(today.sorted(), "")),
		"unexport what an embedder does not need, and promise the rest with make compat")
}

func TestTheListingNoticesWhatBreaksACaller(t *testing.T) {
	const source = `package p; const C = 1; func F(a int) {}; type S struct{ A int; b int }; func (S) M() {}; type I interface{ M() }`
	listing := func(source string) api {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", source, 0)
		if err != nil {
			t.Fatal(err)
		}
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return listAPI(pkg)
	}
	stored := listing(source).sorted()
	for _, c := range []struct{ old, new, lost string }{
		{"a int", "renamed int", ""},
		{"b int", "B, c string", ""},
		{"C = 1", "C = 2", "p.C const untyped int = 1\n"},
		{"func F", "func f", "p.F func(int)\n"},
		{"a int", "a ...int", "p.F func(int)\n"},
		{"A int", "A int64", "p.S.A field int\n"},
		{"(S) M", "(*S) M", "p.S.M method func()\n"},
		{"{ M() }", "{ M(); N() }", "p.I type interface{M}\n"},
	} {
		if lost := strings.Join(listing(strings.Replace(source, c.old, c.new, 1)).lacks(stored), ""); lost != c.lost {
			t.Errorf("%q for %q loses %q, want %q", c.new, c.old, lost, c.lost)
		}
	}
}

// publicPackages loads all that another module can import. Each must be documented.
func publicPackages(t *testing.T) (public []*types.Package) {
	list := func(args ...string) map[string]string {
		cmd := exec.Command(testenv.Tool(t, "go"), append([]string{"list"}, args...)...)
		cmd.Dir, cmd.Stderr = testenv.ModuleRoot(), t.Output()
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("go list: %v", err)
		}
		rows := map[string]string{}
		for line := range strings.Lines(string(out)) {
			path, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
			rows[path] = rest
		}
		return rows
	}
	docs := list("-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}} {{.Doc}}{{end}}`, "./...")
	maps.DeleteFunc(docs, func(path, _ string) bool {
		return path == "" || strings.Contains(path, "/internal/") || strings.HasPrefix(path, module+"/tools/")
	})
	paths := slices.Sorted(maps.Keys(docs))
	compiled := list(append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...)
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range paths {
		pkg, err := from.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(docs[path], "Package "+pkg.Name()+" ") {
			t.Errorf("%s is public, and has no package comment", path)
		}
		public = append(public, pkg)
	}
	return public
}

// An api is a set of lines, one for each thing that a caller can rely on.
type api struct {
	lines map[string]bool
	// aliases maps an internal type to the public alias by which callers know it.
	aliases map[*types.TypeName]*types.TypeName
}

func listAPI(packages ...*types.Package) api {
	a := api{map[string]bool{}, map[*types.TypeName]*types.TypeName{}}
	for _, pkg := range packages {
		for _, object := range promised(pkg) {
			if alias, ok := object.(*types.TypeName); ok && alias.IsAlias() {
				if target, ok := types.Unalias(alias.Type()).(*types.Named); ok && isInternal(target.Obj()) {
					a.aliases[target.Obj()] = alias
				}
			}
		}
	}
	for _, pkg := range packages {
		a.addPackage(pkg)
	}
	return a
}

func promised(pkg *types.Package) (objects []types.Object) {
	names, limited := onlyPromised[pkg.Path()]
	if !limited {
		names = slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) })
	}
	for _, name := range names {
		objects = append(objects, pkg.Scope().Lookup(name))
	}
	return objects
}

func isInternal(object types.Object) bool {
	return object.Pkg() != nil && strings.Contains(object.Pkg().Path(), "/internal/")
}

func (a api) sorted() []string { return slices.Sorted(maps.Keys(a.lines)) }

func (a api) lacks(lines []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return a.lines[line] })
}

func (a api) add(name, format string, args ...any) (added bool) {
	line := name + " " + fmt.Sprintf(format, args...) + "\n"
	added, a.lines[line] = !a.lines[line], true
	return added
}

func (a api) addPackage(pkg *types.Package) {
	for _, object := range promised(pkg) {
		switch object := object.(type) {
		case *types.Const:
			a.add(nameOf(object), "const %s = %s", a.spell(object.Type()), object.Val().ExactString())
		case *types.Var:
			a.add(nameOf(object), "var %s", a.spell(object.Type()))
		case *types.Func:
			a.add(nameOf(object), "%s", a.spell(object.Type()))
		case *types.TypeName:
			a.addType(object)
		}
	}
}

func (a api) addType(object *types.TypeName) {
	name := nameOf(object)
	if object.IsAlias() && a.spell(object.Type()) != name {
		a.add(name, "type = %s", a.spell(object.Type()))
		return
	}
	switch under := object.Type().Underlying().(type) {
	case *types.Struct:
		if !a.add(name, "type struct") {
			return
		}
		for field := range under.Fields() {
			if field.Exported() {
				a.add(name+"."+field.Name(), "field %s", a.spell(field.Type()))
			}
		}
	case *types.Interface:
		// A further method would break every implementation.
		var methods []string
		for method := range under.Methods() {
			methods = append(methods, method.Name())
		}
		if !a.add(name, "type interface{%s}", strings.Join(methods, ", ")) {
			return
		}
	default:
		a.add(name, "type %s", a.spell(under))
	}
	if !isInternal(object) {
		a.addMethods(name, object.Type())
	}
}

func (a api) addMethods(name string, of types.Type) {
	onValue := types.NewMethodSet(of)
	for kind, set := range map[string]*types.MethodSet{"method": onValue, "pointer method": types.NewMethodSet(types.NewPointer(of))} {
		for selection := range set.Methods() {
			if m := selection.Obj(); m.Exported() && (set == onValue || onValue.Lookup(m.Pkg(), m.Name()) == nil) {
				a.add(name+"."+m.Name(), "%s %s", kind, a.spell(m.Type()))
			}
		}
	}
}

// spell leaves out the names of parameters. It adds the fields of each internal
// type that it meets, since a caller can read them.
func (a api) spell(of types.Type) string {
	switch t := types.Unalias(of).(type) {
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Signature:
		text := "func(" + a.spellAll(t.Params(), t.Variadic()) + ")"
		if t.Results().Len() > 0 {
			text += " (" + a.spellAll(t.Results(), false) + ")"
		}
		return text
	case *types.Named:
		if alias := a.aliases[t.Obj()]; alias != nil {
			return nameOf(alias)
		}
		if isInternal(t.Obj()) && !slices.Contains(opaque, t.Obj().Pkg().Path()) {
			a.addType(t.Obj())
		}
	}
	return types.TypeString(types.Unalias(of), qualify)
}

func (a api) spellAll(tuple *types.Tuple, variadic bool) string {
	var all []string
	for v := range tuple.Variables() {
		all = append(all, a.spell(v.Type()))
	}
	if last := len(all) - 1; variadic {
		all[last] = "..." + strings.TrimPrefix(all[last], "[]")
	}
	return strings.Join(all, ", ")
}

func qualify(pkg *types.Package) string { return strings.TrimPrefix(pkg.Path(), module+"/") }

func nameOf(object types.Object) string { return qualify(object.Pkg()) + "." + object.Name() }
