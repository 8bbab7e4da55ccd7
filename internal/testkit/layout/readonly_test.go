package layout

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentflow/internal/testkit/testenv"
)

const jobPackage = internal + "/job"

// TestTheJobIsReadOnly looks at this system's product files. It does not follow a field's
// slice or pointer once that has been copied into a variable or passed to a function.
func TestTheJobIsReadOnly(t *testing.T) {
	// Only a package that depends on job can hold one of its values.
	const usesJob = `{{$p := .}}{{range .Deps}}{{if eq . "` + jobPackage + `"}}`
	var users [][]string
	var imports []string
	for _, row := range goList(t, "-f", usesJob+"{{$p.ImportPath}}\t{{$p.Dir}}\t"+`{{join $p.GoFiles " "}}`+"\t"+`{{join $p.Imports " "}}{{end}}{{end}}`, "./...") {
		if !covers([]string{module + "/preflight"}, row[0]) {
			users, imports = append(users, row), append(imports, strings.Fields(row[3])...)
		}
	}
	if !slices.ContainsFunc(users, func(row []string) bool { return row[0] == module+"/launcher" }) {
		t.Fatalf("the launcher is not among the users of the job: %q", users)
	}
	checker := newWriteFinder(t, imports...)
	for _, row := range users {
		var files []*ast.File
		for name := range strings.FieldsSeq(row[2]) {
			files = append(files, checker.parse(t, filepath.Join(row[1], name), nil))
		}
		for _, at := range checker.writes(t, row[0], files...) {
			t.Errorf("%s changes the checked job; pass the new value as an argument", at)
		}
	}
}

func TestAWriteToTheJobIsNoticed(t *testing.T) {
	checker := newWriteFinder(t, jobPackage, "slices")
	for statement, writes := range map[string]bool{
		`j.Start = "."`:                             true,
		`j.Attempts++`:                              true,
		`j.Command[0] = "sh"`:                       true,
		`j.Outside[0].Path = "/"`:                   true,
		`j.Checks = append(j.Checks, "true")`:       true,
		`_ = append(j.Checks[:0], "true")`:          true,
		`j.Workspace = "/"`:                         true,
		`j.Silence = 0`:                             true,
		`j.Place.Hidden = nil`:                      true,
		`wrapper.Limits.Processes = 0`:              true,
		`delete(j.Place.Folders, "a")`:              true,
		`slices.Sort(j.Programs)`:                   true,
		`for _, j.Start = range j.Checks {}`:        true,
		`*j = job.Job{}`:                            true,
		`wrapper.Job, wrapper.own = j, j.Start`:     false,
		`j = &job.Job{Start: "."}`:                  false,
		`_ = append([]string{}, j.Checks...)`:       false,
		`_ = append(slices.Clip(j.Checks), "a")`:    false,
		`map[string]bool{}[j.Start] = j.Unpulled()`: false,
	} {
		source := `package p; import ("slices"; "` + jobPackage + `"); var _ = slices.Sort[[]int]
			func f(j *job.Job, wrapper struct{ *job.Job; own string }) { ` + statement + ` }`
		if got := checker.writes(t, "p", checker.parse(t, "p.go", source)); (len(got) > 0) != writes {
			t.Errorf("%s: found %v, want a write: %t", statement, got, writes)
		}
	}
}

// goList runs go list, and returns the tab-separated fields of each line.
func goList(t *testing.T, args ...string) (rows [][]string) {
	t.Helper()
	list := exec.Command(testenv.Tool(t, "go"), append([]string{"list"}, args...)...)
	list.Dir, list.Stderr = testenv.ModuleRoot(), t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(out)) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return rows
}

// A writeFinder type-checks source files, and finds where they change a value of package job.
type writeFinder struct {
	files    *token.FileSet
	importer types.Importer
}

// newWriteFinder returns a finder for files that import only these packages.
func newWriteFinder(t *testing.T, imports ...string) writeFinder {
	compiled := map[string]string{}
	for _, row := range goList(t, append([]string{"-export", "-f", "{{.ImportPath}}\t{{.Export}}"}, imports...)...) {
		compiled[row[0]] = row[1]
	}
	files := token.NewFileSet()
	return writeFinder{files, importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(compiled[path])
	})}
}

func (w writeFinder) parse(t *testing.T, name string, source any) *ast.File {
	file, err := parser.ParseFile(w.files, name, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func (w writeFinder) writes(t *testing.T, path string, files ...*ast.File) (found []token.Position) {
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Selections: map[*ast.SelectorExpr]*types.Selection{}}
	if _, err := (&types.Config{Importer: w.importer}).Check(path, w.files, files, info); err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			for _, target := range changedBy(node) {
				if inJob(info, target) {
					found = append(found, w.files.Position(target.Pos()))
				}
			}
		}
	}
	return found
}

// changedBy returns the expressions that a statement or a call may write to.
func changedBy(node ast.Node) []ast.Expr {
	switch node := node.(type) {
	case *ast.AssignStmt:
		return node.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{node.X}
	case *ast.RangeStmt:
		return []ast.Expr{node.Key, node.Value}
	case *ast.CallExpr:
		switch types.ExprString(node.Fun) {
		case "append", "clear", "copy", "delete", "maps.Copy", "maps.DeleteFunc", "slices.Compact", "slices.Delete",
			"slices.DeleteFunc", "slices.Insert", "slices.Reverse", "slices.Sort", "slices.SortFunc":
			return node.Args[:1]
		}
	}
	return nil
}

// inJob reports whether e is a field that package job declares, or lies inside one.
func inJob(info *types.Info, e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.IndexExpr:
		return inJob(info, e.X)
	case *ast.SliceExpr:
		return inJob(info, e.X)
	case *ast.StarExpr:
		named, ok := types.Unalias(info.TypeOf(e)).(*types.Named)
		return ok && declaredInJob(named.Obj()) || inJob(info, e.X)
	case *ast.SelectorExpr:
		return passesJobField(info.Selections[e]) || inJob(info, e.X)
	}
	return false
}

// passesJobField reports whether package job declares the selected field, or an embedded field on the way to it.
func passesJobField(selection *types.Selection) bool {
	if selection == nil || selection.Kind() != types.FieldVal {
		return false
	}
	owner := selection.Recv()
	for _, index := range selection.Index() {
		if pointer, ok := owner.Underlying().(*types.Pointer); ok {
			owner = pointer.Elem()
		}
		field := owner.Underlying().(*types.Struct).Field(index)
		if declaredInJob(field) {
			return true
		}
		owner = field.Type()
	}
	return false
}

func declaredInJob(object types.Object) bool {
	return object.Pkg() != nil && object.Pkg().Path() == jobPackage
}
