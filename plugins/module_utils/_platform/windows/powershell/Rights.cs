// An account's rights and groups. Rights are added and removed for one SID, so no other account's ever change.
namespace AgentSandbox
{
    using System;
    using System.ComponentModel;
    using System.Runtime.InteropServices;

    public static class Rights
    {
        const uint POLICY_CREATE_ACCOUNT = 0x10, POLICY_LOOKUP_NAMES = 0x800;
        const uint STATUS_OBJECT_NAME_NOT_FOUND = 0xC0000034, MAX_PREFERRED_LENGTH = 0xFFFFFFFF;

        [StructLayout(LayoutKind.Sequential)]
        public struct LSA_UNICODE_STRING { public ushort Length, MaximumLength; public IntPtr Buffer; }

        [StructLayout(LayoutKind.Sequential)]
        public struct LSA_OBJECT_ATTRIBUTES
        {
            public uint Length;
            public IntPtr RootDirectory, ObjectName;
            public uint Attributes;
            public IntPtr SecurityDescriptor, SecurityQualityOfService;
        }

        [DllImport("advapi32.dll")]
        static extern uint LsaOpenPolicy(
            IntPtr system, ref LSA_OBJECT_ATTRIBUTES attributes, uint access, out IntPtr policy);
        [DllImport("advapi32.dll")]
        static extern uint LsaEnumerateAccountRights(IntPtr policy, IntPtr sid, out IntPtr rights, out uint count);
        [DllImport("advapi32.dll")]
        static extern uint LsaAddAccountRights(IntPtr policy, IntPtr sid, ref LSA_UNICODE_STRING rights, uint count);
        [DllImport("advapi32.dll")]
        static extern uint LsaRemoveAccountRights(
            IntPtr policy, IntPtr sid, byte all, ref LSA_UNICODE_STRING rights, uint count);
        [DllImport("advapi32.dll")]
        static extern uint LsaNtStatusToWinError(uint status);
        [DllImport("advapi32.dll")]
        static extern uint LsaFreeMemory(IntPtr memory);
        [DllImport("advapi32.dll")]
        static extern uint LsaClose(IntPtr policy);
        [DllImport("advapi32.dll", CharSet = CharSet.Unicode, ExactSpelling = true, SetLastError = true)]
        static extern int ConvertStringSidToSidW(string text, out IntPtr sid);
        [DllImport("kernel32.dll")]
        static extern IntPtr LocalFree(IntPtr memory);
        [DllImport("netapi32.dll", CharSet = CharSet.Unicode, ExactSpelling = true)]
        static extern uint NetUserGetLocalGroups(
            string server, string user, uint level, uint flags,
            out IntPtr buffer, uint most, out uint read, out uint total);
        [DllImport("netapi32.dll")]
        static extern uint NetApiBufferFree(IntPtr buffer);

        public static string[] List(string sid)
        {
            string[] names = new string[0];
            WithPolicy(sid, (policy, binary) =>
            {
                IntPtr rights;
                uint count, status = LsaEnumerateAccountRights(policy, binary, out rights, out count);
                if (status != 0)
                    return status == STATUS_OBJECT_NAME_NOT_FOUND ? 0 : status;
                names = new string[count];
                for (int index = 0; index < count; index++)
                {
                    IntPtr address = rights + index * Marshal.SizeOf<LSA_UNICODE_STRING>();
                    var right = Marshal.PtrToStructure<LSA_UNICODE_STRING>(address);
                    names[index] = Marshal.PtrToStringUni(right.Buffer, right.Length / 2);
                }
                return LsaFreeMemory(rights);
            });
            return names;
        }

        public static void Add(string sid, string right) { Change(sid, right, true); }

        public static void Remove(string sid, string right) { Change(sid, right, false); }

        // Get-LocalGroupMember fails on a group that holds an orphaned or a cloud SID.
        public static string[] Groups(string user)
        {
            IntPtr buffer;
            uint read, total;
            uint error = NetUserGetLocalGroups(null, user, 0, 0, out buffer, MAX_PREFERRED_LENGTH, out read, out total);
            if (error != 0)
                throw new Win32Exception((int)error);
            var names = new string[read];
            for (int index = 0; index < read; index++)
                names[index] = Marshal.PtrToStringUni(Marshal.ReadIntPtr(buffer, index * IntPtr.Size));
            NetApiBufferFree(buffer);
            return names;
        }

        static void Change(string sid, string right, bool add)
        {
            WithPolicy(sid, (policy, binary) =>
            {
                var name = new LSA_UNICODE_STRING { Buffer = Marshal.StringToHGlobalUni(right) };
                name.Length = name.MaximumLength = (ushort)(right.Length * 2);
                uint status = add
                    ? LsaAddAccountRights(policy, binary, ref name, 1)
                    : LsaRemoveAccountRights(policy, binary, 0, ref name, 1);
                Marshal.FreeHGlobal(name.Buffer);
                return status;
            });
        }

        static void WithPolicy(string sid, Func<IntPtr, IntPtr, uint> work)
        {
            IntPtr binary, policy;
            if (ConvertStringSidToSidW(sid, out binary) == 0)
                throw new Win32Exception();
            var attributes = new LSA_OBJECT_ATTRIBUTES();
            uint access = POLICY_CREATE_ACCOUNT | POLICY_LOOKUP_NAMES;
            uint status = LsaOpenPolicy(IntPtr.Zero, ref attributes, access, out policy);
            if (status == 0)
            {
                status = work(policy, binary);
                LsaClose(policy);
            }
            LocalFree(binary);
            if (status != 0)
                throw new Win32Exception((int)LsaNtStatusToWinError(status));
        }
    }
}
