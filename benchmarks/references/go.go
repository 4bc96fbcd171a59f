// References in the packages under go/, by go/types.
package main

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	root, places := os.Args[1], token.NewFileSet()
	config := types.Config{Importer: importer.ForCompiler(places, "source", nil), Error: func(error) {}}
	place := func(at token.Pos) string {
		position := places.Position(at)
		return fmt.Sprint(strings.TrimPrefix(position.Filename, root+"/"), "\t", position.Line)
	}
	filepath.WalkDir(filepath.Join(root, "go"), func(folder string, entry fs.DirEntry, _ error) error {
		found, err := build.ImportDir(folder, 0)
		if !entry.IsDir() || err != nil || strings.Contains(folder, "testdata") {
			return nil
		}
		var files []*ast.File
		called := map[ast.Node]int{}
		for _, name := range append(found.GoFiles, found.TestGoFiles...) {
			file, _ := parser.ParseFile(places, filepath.Join(folder, name), nil, 0)
			files = append(files, file)
			for node := range ast.Preorder(file) {
				if call, ok := node.(*ast.CallExpr); ok {
					called[call.Fun] = 1
					if member, ok := call.Fun.(*ast.SelectorExpr); ok {
						called[member.Sel] = 1
					}
				}
			}
		}
		info := types.Info{Uses: map[*ast.Ident]types.Object{}}
		config.Check(found.ImportPath, places, files, &info)
		for name, object := range info.Uses {
			if _, ok := object.(*types.Func); ok && strings.HasPrefix(place(object.Pos()), "go/") {
				fmt.Printf("%s\t%s\t%s\t%d\n", name.Name, place(object.Pos()), place(name.Pos()), called[name])
			}
		}
		return nil
	})
}
