/* Redirects a program that opens ONNX Runtime itself, and looks `OrtGetApiBase` up with `dlsym`.
 *
 * A preloaded library has no say in such a lookup, but one in LD_AUDIT has. The loader keeps this
 * one apart from the program's libraries. So it uses no C library, which would be loaded twice,
 * and finds redirect.c's function as the entry point in that library's ELF header.
 */

#include <link.h>
#include <ort_types.h>

static const OrtApiBase *(*redirect)(const OrtApiBase *);
static const OrtApiBase *(*get_real_base)(void);

static const OrtApiBase *get_redirected_base(void)
{
    return redirect(get_real_base());
}

static bool starts_with(const char *text, const char *start)
{
    while (*start && *text == *start)
        text++, start++;
    return !*start;
}

static bool has_file_name(const struct link_map *library, const char *start)
{
    const char *name = library->l_name;
    for (const char *at = name; *at; at++)
        name = *at == '/' ? at + 1 : name;
    return starts_with(name, start);
}

unsigned la_version(unsigned version)
{
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

unsigned la_objopen(struct link_map *library, Lmid_t namespace, uintptr_t *cookie)
{
    (void)namespace, (void)cookie;
    if (has_file_name(library, "libhtpsim_redirect.so")) {
        const ElfW(Ehdr) *header = (const void *)library->l_addr;
        redirect = (__typeof__(redirect))(library->l_addr + header->e_entry);
    }
    return has_file_name(library, "libonnxruntime.") ? LA_FLG_BINDTO : 0;
}

uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to,
                       unsigned *flags, const char *name)
{
    (void)index, (void)from, (void)to, (void)flags;
    bool is_first_copy = !get_real_base || (uintptr_t)get_real_base == symbol->st_value;
    if (!redirect || !is_first_copy || !starts_with(name, "OrtGetApiBase"))
        return symbol->st_value;
    get_real_base = (__typeof__(get_real_base))symbol->st_value;
    return (uintptr_t)get_redirected_base;
}
