package finding

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const moduleRoot = "../../.."

func TestThePageListsEveryCode(t *testing.T) {
	page, err := os.ReadFile(moduleRoot + "/docs/findings.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `.*").FindAllString(string(page), -1) {
		cells := strings.Split(strings.Trim(row, "| "), " | ")
		if len(cells) != 3 || slices.Contains(cells, "") {
			t.Errorf("docs/findings.md needs a cause and a remedy in the row %s", row)
		}
		listed = append(listed, regexp.MustCompile("[a-z-]+").FindAllString(cells[0], -1)...)
	}
	inSource := sourceCodes(t)
	for _, code := range inSource {
		if !slices.Contains(listed, code) {
			t.Errorf("docs/findings.md lacks %s", code)
		}
	}
	for _, code := range listed {
		if !slices.Contains(inSource, code) {
			t.Errorf("docs/findings.md lists %s, which no field, constant or parameter called code is given", code)
		}
	}
}

// sourceCodes returns the product's codes. Two packages hold only their endings.
func sourceCodes(t *testing.T) (all []string) {
	for dir, files := range packages(t) {
		codes, prefixes := codesIn(files), []string{""}
		switch filepath.Base(dir) {
		case "strictyaml":
			prefixes = []string{"manifest-", "policy-", "lock-", "config-"}
			all = append(all, "bean-unreadable", "bean-too-large") // A bean may have any field, and has no version.
		case "probe":
			codes, prefixes = failingVerdicts(files), []string{"probe-"}
		}
		for _, prefix := range prefixes {
			for _, code := range codes {
				all = append(all, prefix+code)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func packages(t *testing.T) map[string][]*ast.File {
	all := map[string][]*ast.File{}
	err := filepath.WalkDir(moduleRoot, func(p string, d fs.DirEntry, err error) error {
		switch {
		case err != nil, p == moduleRoot:
		case d.IsDir() && (d.Name()[0] == '.' || slices.Contains([]string{"testdata", "examples", "tools"}, d.Name())):
			return fs.SkipDir
		case strings.HasSuffix(p, ".go") && !strings.HasSuffix(p, "_test.go"):
			var file *ast.File
			file, err = parser.ParseFile(token.NewFileSet(), p, nil, parser.SkipObjectResolution)
			all[filepath.Dir(p)] = append(all[filepath.Dir(p)], file)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// codesIn returns the literals that a package gives to a field, a variable or a
// constant named like code or codeX, or to such a first parameter.
func codesIn(files []*ast.File) (codes []string) {
	isCode := regexp.MustCompile("^[cC]ode($|[A-Z])").MatchString
	takesCode := map[string]bool{"Unwritable()": true}
	bindings(files, func(name string, value ast.Node) {
		if literal, ok := value.(*ast.FuncLit); ok {
			value = literal.Type
		}
		if f, ok := value.(*ast.FuncType); ok && f.Params.NumFields() > 0 && f.Params.List[0].Names != nil {
			takesCode[name+"()"] = takesCode[name+"()"] || isCode(f.Params.List[0].Names[0].Name)
		}
	})
	bindings(files, func(name string, value ast.Node) {
		if code := text(value); code != "" && (isCode(name) || takesCode[name]) {
			codes = append(codes, code)
		}
	})
	return codes
}

// failingVerdicts returns the constants declared together with Blocked.
func failingVerdicts(files []*ast.File) (verdicts []string) {
	for _, file := range files {
		for _, decl := range file.Decls {
			if block, ok := decl.(*ast.GenDecl); ok && block.Tok == token.CONST && block.Specs[0].(*ast.ValueSpec).Names[0].Name == "Blocked" {
				for _, spec := range block.Specs[1:] {
					verdicts = append(verdicts, text(spec.(*ast.ValueSpec).Values[0]))
				}
			}
		}
	}
	return verdicts
}

// bindings visits each name with what it is given. A call of f gives its first
// argument to "f()".
func bindings(files []*ast.File, visit func(name string, value ast.Node)) {
	for _, file := range files {
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.FuncDecl:
				visit(n.Name.Name, n.Type)
			case *ast.KeyValueExpr:
				visit(lastName(n.Key), n.Value)
			case *ast.AssignStmt:
				for i, value := range n.Rhs {
					visit(lastName(n.Lhs[i]), value)
				}
			case *ast.ValueSpec:
				for i, value := range n.Values {
					visit(n.Names[i].Name, value)
				}
			case *ast.CallExpr:
				if len(n.Args) > 0 {
					visit(lastName(n.Fun)+"()", n.Args[0])
				}
			}
		}
	}
}

func lastName(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.SelectorExpr:
		return e.Sel.Name
	case *ast.Ident:
		return e.Name
	}
	return ""
}

// text returns the value of a string literal, or "".
func text(n ast.Node) (s string) {
	if literal, ok := n.(*ast.BasicLit); ok {
		s, _ = strconv.Unquote(literal.Value)
	}
	return s
}
