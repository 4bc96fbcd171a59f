// References in TypeScript or JavaScript, by the TypeScript compiler's checker.
const path = require("path");
const ts = require("typescript");

const root = path.resolve(process.argv[2]);
const files = ts.sys.readDirectory(root, [".ts", ".js"]);
const options = { allowJs: true, target: ts.ScriptTarget.ESNext, module: ts.ModuleKind.CommonJS };
const program = ts.createProgram(files, options);
const checker = program.getTypeChecker();

function place(node) {
  const file = node.getSourceFile();
  const { line } = file.getLineAndCharacterOfPosition(node.getStart());
  return [path.relative(root, file.fileName), line + 1];
}

function definitionOf(node) {
  let symbol = checker.getSymbolAtLocation(node);
  if (symbol && symbol.flags & ts.SymbolFlags.Alias) symbol = checker.getAliasedSymbol(symbol);
  // `module.exports = { f }` makes a property, whose type leads to the function.
  const all = [symbol, checker.getTypeAtLocation(node).symbol].flatMap((s) => s?.declarations ?? []);
  return all.find(
    (one) =>
      (ts.isFunctionDeclaration(one) || ts.isMethodDeclaration(one)) &&
      one.name?.text === node.text &&
      files.includes(one.getSourceFile().fileName),
  );
}

function visit(node) {
  const isName = ts.isIdentifier(node) && !(ts.isFunctionLike(node.parent) && node.parent.name === node);
  const definition = isName && definitionOf(node);
  if (definition) {
    const isMember = ts.isPropertyAccessExpression(node.parent) && node.parent.name === node;
    const callee = isMember ? node.parent : node;
    const isCall = ts.isCallExpression(callee.parent) && callee.parent.expression === callee;
    console.log([node.text, ...place(definition.name), ...place(node), +isCall].join("\t"));
  }
  ts.forEachChild(node, visit);
}

for (const file of files) visit(program.getSourceFile(file));
