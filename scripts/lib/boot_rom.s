# The firmware of scripts/emulate-avx512. Bochs has already put Linux and its initramfs in memory, so this only
# enters protected mode and jumps to the kernel's PVH entry point. A BIOS and a boot loader take twice as long as
# the rest of the boot.
# The script defines KERNEL_START, KERNEL_ENTRY, INITRD_START, INITRD_SIZE and MEMORY_SIZE, and writes "arguments".

        .set ROM, 0xf0000               # Where this 64 KiB image appears.
        .set CODE_SEGMENT, 8
        .set DATA_SEGMENT, 16
        .set BOCHS_BLOCK, 128 * 1024
        .set USABLE_RAM, 1

        .code16
real_mode:
        lgdtl %cs:gdt_register
        movl $1, %eax                   # Protection on, and nothing else.
        movl %eax, %cr0
        ljmpl $CODE_SEGMENT, $ROM + protected_mode

        .code32
protected_mode:
        movl $DATA_SEGMENT, %eax
        movl %eax, %ds
        movl %eax, %es
        movl %eax, %ss
        # Bochs 2.7 loads the image into consecutive blocks of its own memory, but gives blocks to the guest in the
        # order of first use. The two agree only if the image is touched first, and in order.
        movl $KERNEL_START, %esi
touch:  movl (%esi), %eax
        addl $BOCHS_BLOCK, %esi
        cmpl $INITRD_START + INITRD_SIZE + BOCHS_BLOCK, %esi
        jb touch
        movl $ROM + start_info, %ebx
        ljmpl $CODE_SEGMENT, $KERNEL_ENTRY

        .balign 8
gdt:    .quad 0
        .quad 0x00cf9b000000ffff        # Flat 32-bit code.
        .quad 0x00cf93000000ffff        # Flat data.
gdt_register:
        .word gdt_register - gdt - 1
        .long ROM + gdt

        .balign 8
start_info:                             # Xen's hvm_start_info.
        .long 0x336ec578, 1, 0, 1       # Magic number, version, flags, number of modules.
        .quad ROM + modules, ROM + arguments, 0, ROM + memory_map
        .long 2, 0                      # Entries in the memory map.
modules:
        .quad INITRD_START, INITRD_SIZE, 0, 0
memory_map:                             # Start, size, type.
        .quad 0, 0x9f000, USABLE_RAM
        .quad 0x100000, MEMORY_SIZE - 0x100000, USABLE_RAM
arguments:
        .incbin "arguments"
        .byte 0

        .code16
        .org 0xfff0                     # The reset vector.
        ljmp $ROM / 16, $real_mode
        .org 0x10000
