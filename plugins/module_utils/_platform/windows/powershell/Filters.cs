// Persistent filters of the Windows Filtering Platform. Each owner's sublayer is replaced in one transaction.
namespace AgentSandbox
{
    using System;
    using System.Collections.Generic;
    using System.ComponentModel;
    using System.Net;
    using System.Runtime.InteropServices;
    using System.Security.Cryptography;
    using System.Text;

    // An unset field matches anything. The address is the remote one, and the port is the listening side's.
    public class Filter
    {
        public string Layer, User, Deviation;
        public bool Permits, IsTcp, LeavesHost;
        public byte Weight;
        public IPAddress FirstAddress, LastAddress;
        public ushort FirstPort, LastPort;

        public override string ToString()
        {
            string peer = FirstAddress == null ? "" : string.Format(" {0}-{1}", FirstAddress, LastAddress);
            string ports = LastPort == 0 ? "" : string.Format(" port {0}-{1}", FirstPort, LastPort);
            string match = (IsTcp ? " TCP" : "") + peer + ports + (LeavesHost ? " off the host" : "");
            return string.Format("{0} {1} {2}{3}{4}", Layer, Weight, Permits ? "permit" : "block", match, Deviation);
        }
    }

    public sealed class Filters : IDisposable
    {
        const uint RPC_C_AUTHN_WINNT = 10, SDDL_REVISION_1 = 1, DACL_SECURITY_INFORMATION = 4, IPPROTO_TCP = 6;
        const uint FWP_UINT8 = 1, FWP_UINT16 = 2, FWP_UINT32 = 3, FWP_BYTE_ARRAY16_TYPE = 11;
        const uint FWP_SECURITY_DESCRIPTOR_TYPE = 14, FWP_RANGE_TYPE = 0x102;
        const uint FWP_MATCH_EQUAL = 0, FWP_MATCH_RANGE = 5, FWP_MATCH_FLAGS_NONE_SET = 8;
        const uint FWP_ACTION_BLOCK = 0x1001, FWP_ACTION_PERMIT = 0x1002;
        const uint FWP_E_SUBLAYER_NOT_FOUND = 0x80320007, FWP_E_ALREADY_EXISTS = 0x80320009;
        // These and the GUIDs are from the Windows SDK's fwpmtypes.h and fwpmu.h, and are not in mingw-w64's.
        const uint Persistent = 1, Disabled = 0x20, IsLoopback = 1;
        static readonly Guid FlagsField = new Guid("632ce23b-5167-435c-86d7-e903684aa80c");
        static readonly Guid UserField = new Guid("af043a0a-b34d-4f86-979c-c90371af6e66");
        static readonly Guid ProtocolField = new Guid("3971ef2b-623e-4f9a-8cb1-6e79b806b9a7");
        static readonly Guid RemoteAddressField = new Guid("b235ae9a-1d64-49b8-a44c-5ff3d9095045");
        static readonly Guid RemotePortField = new Guid("c35a604d-d22b-4e1a-91b4-68f674ee674b");
        static readonly Guid LocalPortField = new Guid("0c1ba1af-5765-453f-af22-a8f791ac775b");
        static readonly Dictionary<string, Guid> Layers = new Dictionary<string, Guid>
        {
            { "connect4", new Guid("c38d57d1-05a7-4c33-904f-7fbceee60e82") },
            { "connect6", new Guid("4a72393b-319f-44bc-84c3-ba54dcb3b6b4") },
            { "accept4", new Guid("e1cd9fe7-f4b5-4273-96c0-592e487b8650") },
            { "accept6", new Guid("a3b42c97-9f04-4672-b87e-cee9c483257f") },
        };

        [StructLayout(LayoutKind.Sequential)]
        public struct FWP_VALUE0 { public uint type; public IntPtr uint64; }

        [StructLayout(LayoutKind.Sequential)]
        public struct FWP_RANGE0 { public FWP_VALUE0 valueLow, valueHigh; }

        [StructLayout(LayoutKind.Sequential)]
        public struct FWP_BYTE_BLOB { public uint size; public IntPtr data; }

        [StructLayout(LayoutKind.Sequential)]
        public struct FWPM_DISPLAY_DATA0 { public IntPtr name, description; }

        [StructLayout(LayoutKind.Sequential)]
        public struct FWPM_ACTION0 { public uint type; public Guid filterType; }

        [StructLayout(LayoutKind.Sequential)]
        public struct FWPM_FILTER_CONDITION0
        {
            public Guid fieldKey;
            public uint matchType;
            public FWP_VALUE0 conditionValue;
        }

        [StructLayout(LayoutKind.Sequential)]
        public struct FWPM_SUBLAYER0
        {
            public Guid subLayerKey;
            public FWPM_DISPLAY_DATA0 displayData;
            public uint flags;
            public IntPtr providerKey;
            public FWP_BYTE_BLOB providerData;
            public ushort weight;
        }

        [StructLayout(LayoutKind.Sequential)]
        public struct FWPM_FILTER0
        {
            public Guid filterKey;
            public FWPM_DISPLAY_DATA0 displayData;
            public uint flags;
            public IntPtr providerKey;
            public FWP_BYTE_BLOB providerData;
            public Guid layerKey, subLayerKey;
            public FWP_VALUE0 weight;
            public uint numFilterConditions;
            public IntPtr filterCondition;
            public FWPM_ACTION0 action;
            // In a union with a GUID, which is twice as long.
            public ulong rawContext, _restOfUnion;
            public IntPtr reserved;
            public ulong filterId;
            public FWP_VALUE0 effectiveWeight;
        }

        [DllImport("fwpuclnt.dll")]
        static extern uint FwpmEngineOpen0(
            IntPtr server, uint authentication, IntPtr identity, IntPtr session, out IntPtr engine);
        [DllImport("fwpuclnt.dll")]
        static extern uint FwpmEngineClose0(IntPtr engine);
        [DllImport("fwpuclnt.dll")]
        static extern uint FwpmTransactionBegin0(IntPtr engine, uint flags);
        [DllImport("fwpuclnt.dll")]
        static extern uint FwpmTransactionCommit0(IntPtr engine);
        [DllImport("fwpuclnt.dll")]
        static extern uint FwpmSubLayerAdd0(IntPtr engine, ref FWPM_SUBLAYER0 sublayer, IntPtr descriptor);
        [DllImport("fwpuclnt.dll")]
        static extern uint FwpmSubLayerDeleteByKey0(IntPtr engine, ref Guid key);
        [DllImport("fwpuclnt.dll")]
        static extern uint FwpmFilterAdd0(IntPtr engine, ref FWPM_FILTER0 filter, IntPtr descriptor, IntPtr id);
        [DllImport("fwpuclnt.dll")]
        static extern uint FwpmFilterDeleteById0(IntPtr engine, ulong id);
        [DllImport("fwpuclnt.dll")]
        static extern uint FwpmFilterCreateEnumHandle0(IntPtr engine, IntPtr template, out IntPtr listing);
        [DllImport("fwpuclnt.dll")]
        static extern uint FwpmFilterEnum0(
            IntPtr engine, IntPtr listing, uint wanted, out IntPtr entries, out uint count);
        [DllImport("fwpuclnt.dll")]
        static extern uint FwpmFilterDestroyEnumHandle0(IntPtr engine, IntPtr listing);
        [DllImport("fwpuclnt.dll")]
        static extern void FwpmFreeMemory0(ref IntPtr memory);
        [DllImport("advapi32.dll", CharSet = CharSet.Unicode, ExactSpelling = true, SetLastError = true)]
        static extern int ConvertStringSecurityDescriptorToSecurityDescriptorW(
            string sddl, uint revision, out IntPtr descriptor, out uint size);
        [DllImport("advapi32.dll", ExactSpelling = true, SetLastError = true)]
        static extern int ConvertSecurityDescriptorToStringSecurityDescriptorW(
            IntPtr descriptor, uint revision, uint parts, out IntPtr sddl, IntPtr length);
        [DllImport("kernel32.dll")]
        static extern IntPtr LocalFree(IntPtr memory);

        readonly IntPtr engine;
        readonly FWPM_DISPLAY_DATA0 display;
        readonly List<Action> cleanup = new List<Action>();
        Guid sublayer;

        Filters(string owner)
        {
            var key = new byte[16];
            Array.Copy(SHA256.Create().ComputeHash(Encoding.UTF8.GetBytes(owner)), key, key.Length);
            sublayer = new Guid(key);
            display.name = Pin(Encoding.Unicode.GetBytes(owner + "\0"));
            Check(FwpmEngineOpen0(IntPtr.Zero, RPC_C_AUTHN_WINNT, IntPtr.Zero, IntPtr.Zero, out engine));
        }

        // Closing the engine also aborts a transaction that was not committed.
        public void Dispose()
        {
            FwpmEngineClose0(engine);
            cleanup.ForEach(step => step());
        }

        public static Filter[] Read(string owner)
        {
            using (var session = new Filters(owner))
                return new List<Filter>(session.List().Values).ToArray();
        }

        public static void Replace(string owner, Filter[] filters)
        {
            using (var session = new Filters(owner))
                session.Replace(filters);
        }

        void Replace(Filter[] filters)
        {
            var old = List();
            Check(FwpmTransactionBegin0(engine, 0));
            foreach (ulong id in old.Keys)
                Check(FwpmFilterDeleteById0(engine, id));
            // The highest weight, since a hard permit in a heavier sublayer would override these blocks.
            var added = new FWPM_SUBLAYER0
            {
                subLayerKey = sublayer, displayData = display, flags = Persistent, weight = 0xFFFF,
            };
            if (filters.Length == 0)
                Check(FwpmSubLayerDeleteByKey0(engine, ref sublayer), FWP_E_SUBLAYER_NOT_FOUND);
            else
                Check(FwpmSubLayerAdd0(engine, ref added, IntPtr.Zero), FWP_E_ALREADY_EXISTS);
            foreach (var filter in filters)
            {
                var native = Encode(filter);
                Check(FwpmFilterAdd0(engine, ref native, IntPtr.Zero, IntPtr.Zero));
            }
            Check(FwpmTransactionCommit0(engine));
        }

        Dictionary<ulong, Filter> List()
        {
            var found = new Dictionary<ulong, Filter>();
            IntPtr listing, entries;
            uint count;
            Check(FwpmFilterCreateEnumHandle0(engine, IntPtr.Zero, out listing));
            do
            {
                Check(FwpmFilterEnum0(engine, listing, 512, out entries, out count));
                for (int index = 0; index < count; index++)
                {
                    var native = Marshal.PtrToStructure<FWPM_FILTER0>(Marshal.ReadIntPtr(entries, index * IntPtr.Size));
                    if (native.subLayerKey == sublayer)
                        found[native.filterId] = Decode(native);
                }
                FwpmFreeMemory0(ref entries);
            } while (count > 0);
            FwpmFilterDestroyEnumHandle0(engine, listing);
            return found;
        }

        FWPM_FILTER0 Encode(Filter filter)
        {
            var conditions = new List<FWPM_FILTER_CONDITION0>();
            if (filter.User != null)
                conditions.Add(Condition(UserField, Descriptor(filter.User)));
            if (filter.IsTcp)
                conditions.Add(Condition(ProtocolField, Number(FWP_UINT8, IPPROTO_TCP)));
            if (filter.FirstAddress != null)
                conditions.Add(
                    Condition(RemoteAddressField, Address(filter.FirstAddress), Address(filter.LastAddress)));
            if (filter.LastPort != 0)
                conditions.Add(Condition(PortField(filter.Layer), Port(filter.FirstPort), Port(filter.LastPort)));
            // An allowed network can hold one of the host's own addresses.
            if (filter.LeavesHost)
                conditions.Add(Condition(FlagsField, Number(FWP_UINT32, IsLoopback), FWP_MATCH_FLAGS_NONE_SET));
            return new FWPM_FILTER0
            {
                displayData = display,
                flags = Persistent,
                layerKey = Layers[filter.Layer],
                subLayerKey = sublayer,
                weight = Number(FWP_UINT8, filter.Weight),
                numFilterConditions = (uint)conditions.Count,
                filterCondition = Pin(conditions.ToArray()),
                action = new FWPM_ACTION0 { type = filter.Permits ? FWP_ACTION_PERMIT : FWP_ACTION_BLOCK },
            };
        }

        static Filter Decode(FWPM_FILTER0 native)
        {
            var filter = new Filter
            {
                Layer = native.layerKey.ToString(),
                Weight = (byte)Bits(native.weight),
                Permits = native.action.type != FWP_ACTION_BLOCK,
            };
            foreach (var layer in Layers)
                if (layer.Value == native.layerKey)
                    filter.Layer = layer.Key;
            if ((native.flags & (Persistent | Disabled)) != Persistent)
                filter.Deviation += ", but disabled or not persistent";
            for (int index = 0; index < native.numFilterConditions; index++)
            {
                IntPtr address = native.filterCondition + index * Marshal.SizeOf<FWPM_FILTER_CONDITION0>();
                var condition = Marshal.PtrToStructure<FWPM_FILTER_CONDITION0>(address);
                FWP_VALUE0 value = condition.conditionValue;
                var range = value.type == FWP_RANGE_TYPE
                    ? Marshal.PtrToStructure<FWP_RANGE0>(value.uint64)
                    : new FWP_RANGE0 { valueLow = value, valueHigh = value };
                uint match = condition.matchType, type = range.valueLow.type;
                Guid field = match == FWP_MATCH_EQUAL || match == FWP_MATCH_RANGE ? condition.fieldKey : Guid.Empty;
                if (field == UserField && value.type == FWP_SECURITY_DESCRIPTOR_TYPE)
                    filter.User = ReadDescriptor(value);
                else if (field == ProtocolField && (byte)Bits(value) == IPPROTO_TCP)
                    filter.IsTcp = true;
                else if (field == RemoteAddressField && (type == FWP_UINT32 || type == FWP_BYTE_ARRAY16_TYPE))
                {
                    filter.FirstAddress = ReadAddress(range.valueLow);
                    filter.LastAddress = ReadAddress(range.valueHigh);
                }
                else if (field == PortField(filter.Layer))
                {
                    filter.FirstPort = (ushort)Bits(range.valueLow);
                    filter.LastPort = (ushort)Bits(range.valueHigh);
                }
                else if (condition.fieldKey == FlagsField && match == FWP_MATCH_FLAGS_NONE_SET
                    && Bits(value) == IsLoopback)
                    filter.LeavesHost = true;
                else
                    filter.Deviation += ", but with a condition on " + condition.fieldKey;
            }
            return filter;
        }

        static Guid PortField(string layer)
        {
            return layer.StartsWith("accept", StringComparison.Ordinal) ? LocalPortField : RemotePortField;
        }

        static FWPM_FILTER_CONDITION0 Condition(Guid field, FWP_VALUE0 value, uint match = FWP_MATCH_EQUAL)
        {
            return new FWPM_FILTER_CONDITION0 { fieldKey = field, matchType = match, conditionValue = value };
        }

        FWPM_FILTER_CONDITION0 Condition(Guid field, FWP_VALUE0 low, FWP_VALUE0 high)
        {
            bool isIPv6 = low.type == FWP_BYTE_ARRAY16_TYPE;
            if (isIPv6 ? ReadAddress(low).Equals(ReadAddress(high)) : low.uint64 == high.uint64)
                return Condition(field, low);
            IntPtr range = Pin(new[] { new FWP_RANGE0 { valueLow = low, valueHigh = high } });
            return Condition(field, new FWP_VALUE0 { type = FWP_RANGE_TYPE, uint64 = range }, FWP_MATCH_RANGE);
        }

        // Small numbers lie in the low bytes of the union that otherwise holds a pointer.
        static FWP_VALUE0 Number(uint type, uint number)
        {
            return new FWP_VALUE0 { type = type, uint64 = new IntPtr((int)number) };
        }

        static FWP_VALUE0 Port(ushort port) { return Number(FWP_UINT16, port); }

        static uint Bits(FWP_VALUE0 value) { return (uint)value.uint64.ToInt64(); }

        // An IPv4 address is a number in the host's byte order.
        FWP_VALUE0 Address(IPAddress address)
        {
            byte[] bytes = address.GetAddressBytes();
            if (bytes.Length == 4)
                return Number(FWP_UINT32, (uint)IPAddress.NetworkToHostOrder(BitConverter.ToInt32(bytes, 0)));
            return new FWP_VALUE0 { type = FWP_BYTE_ARRAY16_TYPE, uint64 = Pin(bytes) };
        }

        static IPAddress ReadAddress(FWP_VALUE0 value)
        {
            if (value.type == FWP_UINT32)
                return new IPAddress(BitConverter.GetBytes(IPAddress.HostToNetworkOrder((int)Bits(value))));
            var bytes = new byte[16];
            Marshal.Copy(value.uint64, bytes, 0, bytes.Length);
            return new IPAddress(bytes);
        }

        FWP_VALUE0 Descriptor(string sddl)
        {
            var blob = new FWP_BYTE_BLOB();
            if (ConvertStringSecurityDescriptorToSecurityDescriptorW(
                sddl, SDDL_REVISION_1, out blob.data, out blob.size) == 0)
                throw new Win32Exception();
            cleanup.Add(() => LocalFree(blob.data));
            return new FWP_VALUE0 { type = FWP_SECURITY_DESCRIPTOR_TYPE, uint64 = Pin(new[] { blob }) };
        }

        static string ReadDescriptor(FWP_VALUE0 value)
        {
            IntPtr text, descriptor = Marshal.PtrToStructure<FWP_BYTE_BLOB>(value.uint64).data;
            if (ConvertSecurityDescriptorToStringSecurityDescriptorW(
                descriptor, SDDL_REVISION_1, DACL_SECURITY_INFORMATION, out text, IntPtr.Zero) == 0)
                throw new Win32Exception();
            string sddl = Marshal.PtrToStringUni(text);
            LocalFree(text);
            return sddl;
        }

        // Pins an array in memory until the session ends.
        IntPtr Pin(Array values)
        {
            var pin = GCHandle.Alloc(values, GCHandleType.Pinned);
            cleanup.Add(() => pin.Free());
            return pin.AddrOfPinnedObject();
        }

        static void Check(uint error, uint harmless = 0)
        {
            if (error != 0 && error != harmless)
                throw new InvalidOperationException(string.Format(
                    "The Windows Filtering Platform refused (0x{0:X8}): {1}",
                    error, new Win32Exception((int)error).Message));
        }
    }
}
