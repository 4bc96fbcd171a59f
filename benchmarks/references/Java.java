// References in the module java.net.http, by javac.
import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.nio.file.*;
import java.util.*;
import javax.tools.ToolProvider;

public class Java {
    public static void main(String[] arguments) throws Exception {
        var root = Path.of(arguments[0]).toAbsolutePath();
        var compiler = ToolProvider.getSystemJavaCompiler();
        var manager = compiler.getStandardFileManager(null, null, null);
        var paths = Files.walk(root).filter(path -> path.toString().endsWith(".java")).toList();
        var options = List.of("-nowarn", "--patch-module", "java.net.http=" + root.resolve("java.net.http"));
        var files = manager.getJavaFileObjectsFromPaths(paths);
        var task = (JavacTask) compiler.getTask(null, manager, null, options, null, files);
        var units = task.parse();
        task.analyze();
        var trees = Trees.instance(task);
        var positions = trees.getSourcePositions();
        for (var unit : units) {
            new TreePathScanner<Void, Void>() {
                @Override
                public Void scan(Tree node, Void nothing) {
                    if (node instanceof IdentifierTree || node instanceof MemberSelectTree
                            || node instanceof MemberReferenceTree) {
                        report(node);
                    }
                    return super.scan(node, nothing);
                }

                void report(Tree node) {
                    var element = trees.getElement(new TreePath(getCurrentPath(), node));
                    var isMethod = element != null && element.getKind().name().equals("METHOD");
                    var definition = isMethod ? trees.getPath(element) : null;
                    if (definition != null && definition.getLeaf() instanceof MethodTree method) {
                        var from = place(definition.getCompilationUnit(), method.getReturnType());
                        var isCall = node instanceof MemberReferenceTree ? "0" : "1";
                        System.out.println(String.join("\t", method.getName(), from, place(unit, node), isCall));
                    }
                }

                String place(CompilationUnitTree file, Tree node) {
                    var line = file.getLineMap().getLineNumber(positions.getEndPosition(file, node));
                    return root.relativize(Path.of(file.getSourceFile().toUri())) + "\t" + line;
                }
            }.scan(new TreePath(unit), null);
        }
    }
}
