//! The attribute behind `nostray_test::test`, which is documented there.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{
    AttrStyle, Attribute, Error, ItemFn, LitStr, Meta, MetaNameValue, Result, ReturnType, Token,
};

#[proc_macro_attribute]
pub fn test(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    syn::parse(item)
        .and_then(|function| expand(options.into(), function))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

fn expand(options: TokenStream, mut function: ItemFn) -> Result<TokenStream> {
    function.attrs.retain(|attr| !is_builtin_test(attr));
    if function.attrs.iter().any(is_named_test) {
        // Let `#[tokio::test]` and similar macros expand first, so that this one gets a plain
        // function.
        let last = syn::parse_quote!(#[::nostray_test::test(#options)]);
        function.attrs.push(last);
        return Ok(quote!(#function));
    }
    if let Some(keyword) = function.sig.asyncness {
        let message = "an async test also needs its runtime's attribute, such as #[tokio::test]";
        return Err(Error::new_spanned(keyword, message));
    }
    if !function.sig.inputs.is_empty() {
        let message = "a test takes no arguments";
        return Err(Error::new_spanned(function.sig.inputs, message));
    }

    let options = Punctuated::<MetaNameValue, Token![,]>::parse_terminated.parse2(options)?;
    let keys = options.iter().map(|option| &option.path);
    let values = options.iter().map(|option| &option.value);

    // Inner attributes are moved in front of the function, with the others.
    for attr in &mut function.attrs {
        attr.style = AttrStyle::Outer;
    }
    // Hide `should_panic` from the harness, which would mistake the failure for a leak for the
    // expected panic.
    let (should_panic, attrs): (Vec<_>, Vec<_>) = function
        .attrs
        .iter()
        .partition(|attr| attr.path().is_ident("should_panic"));
    let (visibility, name, block) = (&function.vis, &function.sig.ident, &function.block);
    let output = &function.sig.output;
    let body = match should_panic.first() {
        None => quote!(#name),
        Some(attr) if matches!(output, ReturnType::Type(..)) => {
            let message = "a test with #[should_panic] must not return a value";
            return Err(Error::new_spanned(attr, message));
        }
        Some(attr) => {
            let expected = expected_text(attr)?;
            quote!(|| ::nostray_test::__private::should_panic(#expected, #name))
        }
    };
    // The body becomes a function, since a closure could not return `impl Trait`. It has the test's
    // own name, so that it shadows no other function.
    Ok(quote! {
        #[::core::prelude::v1::test]
        #(#attrs)*
        #visibility fn #name() -> ::std::process::ExitCode {
            fn #name() #output #block
            ::nostray_test::__private::guard_test(
                ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name)),
                ::nostray_test::__private::Options::default() #(.#keys(#values))*,
                #body,
            )
        }
    })
}

fn is_named_test(attr: &Attribute) -> bool {
    let last = attr.path().segments.last();
    last.is_some_and(|segment| segment.ident == "test")
}

/// `#[test]`, or its full path in a prelude, as other macros write it.
fn is_builtin_test(attr: &Attribute) -> bool {
    let segments = &attr.path().segments;
    is_named_test(attr) && (segments.len() == 1 || segments[1].ident == "prelude")
}

/// The text that the panic must contain: empty when any panic will do.
fn expected_text(should_panic: &Attribute) -> Result<String> {
    match &should_panic.meta {
        Meta::Path(_) => Ok(String::new()),
        Meta::NameValue(MetaNameValue { value, .. }) => {
            Ok(syn::parse2::<LitStr>(quote!(#value))?.value())
        }
        Meta::List(list) => {
            let mut expected = String::new();
            list.parse_nested_meta(|option| {
                if !option.path.is_ident("expected") {
                    return Err(option.error("write #[should_panic(expected = \"text\")]"));
                }
                expected = option.value()?.parse::<LitStr>()?.value();
                Ok(())
            })?;
            Ok(expected)
        }
    }
}
