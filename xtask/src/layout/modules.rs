//! Reads crates into modules: what each defines, imports and mentions outside its tests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ImplItem, Item, ItemMod, Lit, Meta, UseTree, Visibility};

/// An index into [`Modules`].
pub type ModuleId = usize;

pub struct Modules(pub Vec<Module>);

#[derive(Default)]
pub struct Module {
    /// From the checkout's root. An inline module has its parent's file.
    pub file: PathBuf,
    pub root: ModuleId,
    pub parent: Option<ModuleId>,
    pub children: BTreeMap<String, ModuleId>,
    pub items: BTreeSet<String>,
    /// Its structs, enums, unions, traits and aliases, each with its rank among those of the file.
    pub types: Vec<(String, usize)>,
    /// Each name that a `use` binds, and its path.
    pub uses: Vec<(String, Vec<String>)>,
    pub globs: Vec<Vec<String>>,
    /// The paths in its code and in its private imports. A re-export is not among them.
    pub mentions: BTreeSet<Vec<String>>,
}

impl Modules {
    pub fn read(checkout: &Path, roots: &[&str]) -> Result<Self> {
        let checkout = &checkout.canonicalize()?;
        let mut modules = Self(Vec::new());
        for root in roots {
            modules.read_file(checkout, &checkout.join(root), None, true)?;
        }
        Ok(modules)
    }

    /// The children of a file that `owns_directory` lie beside it, as those of a `mod.rs` do.
    fn read_file(
        &mut self,
        checkout: &Path,
        path: &Path,
        parent: Option<ModuleId>,
        owns_directory: bool,
    ) -> Result<ModuleId> {
        let failure = || format!("cannot read {}", path.display());
        let path = path.canonicalize().with_context(failure)?;
        let text = fs::read_to_string(&path).with_context(failure)?;
        let syntax = syn::parse_file(&text).with_context(failure)?;
        let id = self.add(path.strip_prefix(checkout).unwrap_or(&path).to_owned(), parent);
        let beside = path.with_file_name("");
        let directory = if owns_directory { beside.clone() } else { path.with_extension("") };
        let mut reader = Reader { modules: self, id, directory, types: 0, declared: Vec::new() };
        if !is_for_tests(&syntax.attrs) {
            reader.visit_file(&syntax);
        }
        for Declared { parent, name, directory, path } in reader.declared {
            let plain = directory.join(format!("{name}.rs"));
            let (file, owns_directory) = match path {
                Some(path) if parent == id => (beside.join(path), true),
                Some(path) => (directory.join(path), true),
                None if plain.exists() => (plain, false),
                None => (directory.join(&name).join("mod.rs"), true),
            };
            let child = self.read_file(checkout, &file, Some(parent), owns_directory)?;
            self.0[parent].children.insert(name, child);
        }
        Ok(id)
    }

    fn add(&mut self, file: PathBuf, parent: Option<ModuleId>) -> ModuleId {
        let id = self.0.len();
        let root = parent.map_or(id, |parent| self.0[parent].root);
        self.0.push(Module { file, root, parent, ..Module::default() });
        id
    }
}

/// A `mod name;` whose file is still to be read.
struct Declared {
    parent: ModuleId,
    name: String,
    directory: PathBuf,
    /// From `#[path]`.
    path: Option<String>,
}

/// Walks one file.
struct Reader<'a> {
    modules: &'a mut Modules,
    id: ModuleId,
    /// Where the children of the current module lie.
    directory: PathBuf,
    types: usize,
    declared: Vec<Declared>,
}

impl Reader<'_> {
    fn module(&mut self) -> &mut Module {
        &mut self.modules.0[self.id]
    }

    fn define_type(&mut self, name: String) {
        self.types += 1;
        let rank = self.types;
        self.module().items.insert(name.clone());
        self.module().types.push((name, rank));
    }

    fn read_use(&mut self, tree: &UseTree, mut path: Vec<String>, is_private: bool) {
        let (name, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.read_use(&step.tree, path, is_private);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.read_use(tree, path.clone(), is_private);
                }
                return;
            }
            UseTree::Glob(_) => return self.module().globs.push(path),
            UseTree::Name(it) => (&it.ident, None),
            UseTree::Rename(it) => (&it.ident, Some(it.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        if is_private {
            self.module().mentions.insert(path.clone());
        }
        let bound = alias.or_else(|| path.last().cloned());
        self.module().uses.extend(bound.map(|bound| (bound, path)));
    }

    /// Picks paths and definitions of types out of tokens whose grammar only a macro knows.
    fn read_tokens(&mut self, tokens: TokenStream) {
        let mut path = Vec::<String>::new();
        // The punctuation since the last word.
        let mut marks = String::new();
        for token in tokens {
            match token {
                TokenTree::Punct(mark) => marks.push(mark.as_char()),
                TokenTree::Ident(word) => {
                    let previous = path.last().filter(|_| marks.is_empty());
                    if previous.is_some_and(|it| ["struct", "enum", "trait"].contains(&&**it)) {
                        self.define_type(word.to_string());
                    }
                    if marks != "::" {
                        self.module().mentions.insert(std::mem::take(&mut path));
                    }
                    let is_member = marks == ".";
                    if !is_member {
                        path.push(word.to_string());
                    }
                    marks.clear();
                }
                TokenTree::Group(group) => {
                    marks.push(' ');
                    self.read_tokens(group.stream());
                }
                TokenTree::Literal(_) => marks.push(' '),
            }
        }
        self.module().mentions.insert(path);
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, type_name, value_name) = match item {
            Item::Struct(it) => (&it.attrs, Some(&it.ident), None),
            Item::Enum(it) => (&it.attrs, Some(&it.ident), None),
            Item::Union(it) => (&it.attrs, Some(&it.ident), None),
            Item::Trait(it) => (&it.attrs, Some(&it.ident), None),
            Item::Type(it) => (&it.attrs, Some(&it.ident), None),
            Item::Fn(it) => (&it.attrs, None, Some(&it.sig.ident)),
            Item::Const(it) => (&it.attrs, None, Some(&it.ident)),
            Item::Static(it) => (&it.attrs, None, Some(&it.ident)),
            Item::Macro(it) => (&it.attrs, None, it.ident.as_ref()),
            Item::Impl(it) => (&it.attrs, None, None),
            Item::Mod(it) => (&it.attrs, None, None),
            Item::Use(it) => (&it.attrs, None, None),
            _ => return visit::visit_item(self, item),
        };
        if is_for_tests(attributes) {
            return;
        }
        if let Some(name) = type_name {
            self.define_type(name.to_string());
        }
        self.module().items.extend(value_name.map(ToString::to_string));
        visit::visit_item(self, item);
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(it) if is_for_tests(&it.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        let (parent, name) = (self.id, item.ident.to_string());
        if item.content.is_none() {
            let (directory, path) = (self.directory.clone(), path_attribute(&item.attrs));
            return self.declared.push(Declared { parent, name, directory, path });
        }
        let file = self.module().file.clone();
        self.id = self.modules.add(file, Some(parent));
        self.directory.push(&name);
        self.modules.0[parent].children.insert(name, self.id);
        visit::visit_item_mod(self, item);
        self.directory.pop();
        self.id = parent;
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.read_use(&item.tree, Vec::new(), matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            let names = path.segments.iter().map(|it| it.ident.to_string()).collect();
            self.module().mentions.insert(names);
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.read_tokens(call.tokens.clone());
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.read_tokens(list.tokens.clone());
        if list.path.is_ident("serde") {
            // It takes the paths of functions as strings.
            for token in list.tokens.clone() {
                let text = syn::parse2::<syn::LitStr>(token.into());
                if let Ok(path) = text.and_then(|text| text.parse()) {
                    self.visit_path(&path);
                }
            }
        }
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        matches!(&attribute.meta, Meta::List(list)
            if list.path.is_ident("cfg") && list.tokens.to_string() == "test")
    })
}

fn path_attribute(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|it| it.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}
